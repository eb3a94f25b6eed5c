import json

import cv2
import datasets
import numpy as np
import pytest
from PIL import Image

from fc_diffusers import ForeheadVerifier, generate, load_foreheads
from fc_diffusers.cli.main import main
from fc_diffusers.data.people import People
from fc_diffusers.evaluation.audit import audit_identities
from fc_diffusers.evaluation.copying import patch_likeness, signatures


@pytest.fixture(scope="module")
def audit(photos, other_photos):
    verifier = ForeheadVerifier.from_pretrained("verifier-small")

    def run(images, identities):
        rows = datasets.Dataset.from_dict({"image": [*map(Image.fromarray, images)], "identity": identities})
        return audit_identities(rows, People.load([other_photos]), People.load([photos]), verifier, 100).summary()

    return run


@pytest.fixture(scope="module")
def new_people(write_people, tmp_path_factory):
    return People.load([write_people(tmp_path_factory.mktemp("new"), 10, 2, seed=103)])


def test_planted_photos_are_caught_however_they_are_disguised(audit, photos, new_people):
    images, training = list(new_people.images), People.load([photos]).images
    assert audit(images, new_people.identities)["private"]["copied_rows"] == []
    images[1] = training[0]
    images[4] = training[5][:, ::-1]
    images[7] = (255 * (training[9] / 255) ** 1.4 * (0.7, 0.8, 1)).astype(np.uint8)
    images[8] = cv2.resize(training[20], (300, 100), interpolation=cv2.INTER_CUBIC)[::-1]
    assert audit(images, new_people.identities)["private"]["copied_rows"] == [1, 4, 7, 8]


def test_a_copied_patch_is_found_in_its_photo(photos, new_people):
    training, image = People.load([photos]).images, new_people.images[0].copy()
    image[8:56, 72:120] = training[7][4:52, 20:68][:, ::-1]
    clean, patched = patch_likeness(signatures([new_people.images[0], image]), signatures(training))
    assert patched.argmax() == 7
    assert patched.max() > 0.85 > clean.max()


def test_twins_near_copies_and_wrong_tones_show(audit, new_people):
    honest = audit(new_people.images, new_people.identities)
    blue = np.ascontiguousarray(new_people.images[0][..., ::-1])
    clones = audit([blue] * 20, new_people.identities)
    assert honest["distinct"]["impostor_pairs"]["synthetic"] == 90
    assert honest["distinct"]["fmr_percent"]["synthetic"] < 20
    assert clones["distinct"]["fmr_percent"]["synthetic"] == 100
    assert honest["distinct"]["mated_score_5_50_95"]["synthetic"][2] < 0.95
    assert clones["distinct"]["mated_score_5_50_95"]["synthetic"] == pytest.approx([1, 1, 1], abs=1e-4)
    assert [each["tone"]["plausible_percent"]["synthetic"] for each in (honest, clones)] == [100, 0]


def test_evaluate_keeps_one_section_on_the_card_and_the_set_whole(photos, tmp_path, capsys, snapshot):
    out = generate(tmp_path / "set", 41, 1)
    command = ["evaluate", str(out), "--real", str(photos), "--network", "microsoft/resnet-18", "--max-identities", "9"]
    main(command)
    assert "no mates" in capsys.readouterr().out
    card = out / "README.md"
    card.write_text(card.read_text(encoding="utf-8") + "\nOur own note.\n", encoding="utf-8")
    main([*command, "--json"])
    assert json.loads(capsys.readouterr().out)["audit"] == json.loads((out / "audit.json").read_text())["audit"]
    text, before = card.read_text(encoding="utf-8"), snapshot(out)
    assert (text.count("## Measured quality"), text.count("Our own note."), str(photos) in text) == (1, 1, False)
    assert len(load_foreheads(out)) == 41
    assert snapshot(generate(out, 41, 1)) == before
