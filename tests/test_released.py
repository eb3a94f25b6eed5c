"""What each release stored, in `released/`, was written by that release from the generated photos beside it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fc_diffusers import (
    CreasePromptPipeline,
    Edge2FCPipeline,
    ForeheadVerifier,
    Identity,
    export_set,
    generate,
    load_foreheads,
    train_generator,
    train_verifier,
)
from fc_diffusers.hub.checkpoints import BUNDLED

PHOTOS = Path(__file__).parent / "released" / "photos"
NAME_IN_SET = {"0.1.0": "deep-0-000000", "0.2.0": "deep-0-000000", "0.3.0": "spline-39ca65755bc896e4"}


@pytest.fixture(params=NAME_IN_SET)
def stored(request, tmp_path):
    return shutil.copytree(PHOTOS.with_name(request.param), tmp_path / request.param)


def retired_default(stored, tmp_path):
    """The model that a set of 0.3.0 asks for. It differs from the bundled one by its relief's version alone."""
    if json.loads((stored / "set" / "fc_diffusers.json").read_text())["settings"].get("ground_truth") is None:
        return None
    with pytest.raises(ValueError, match=r"earlier edge2fc-small.*worktree add .*--model"):
        generate(stored / "set", 1, 3)
    model = shutil.copytree(BUNDLED / "edge2fc-small", tmp_path / "edge2fc-small")
    config = model / "relief" / "config.json"
    config.write_bytes(config.read_bytes().replace(b',\n  "version": 2', b""))
    return model


def test_a_set_opens_exports_and_is_mended_to_the_same_images(stored, tmp_path, largest_difference):
    rows = load_foreheads(stored / "set")
    images, names = rows["image"][:], rows["identity"][:]
    assert names == [NAME_IN_SET[stored.name]] * 3
    assert largest_difference(load_foreheads(export_set(stored / "set", tmp_path / "out"))["image"], images) == 0
    next(stored.glob("set/data/train-*")).unlink()
    mended = load_foreheads(generate(stored / "set", 1, 3, model=retired_default(stored, tmp_path)))
    assert largest_difference(mended["image"], images) <= 2
    assert (mended["identity"][:], mended.column_names) == (names, rows.column_names)


def test_a_generator_draws_a_stored_identity_as_it_did(stored, largest_difference):
    prompts = CreasePromptPipeline()(
        identities=[Identity.from_dict(json.loads((stored / "identity.json").read_text()))]
    )
    images = Edge2FCPipeline.from_pretrained(stored / "generator")(prompts, 2).images
    assert largest_difference(images, [Image.open(stored / "identity.png")]) <= 1


def test_a_verifier_scores_as_it_did_and_hands_on_its_credit(stored, other_photos, tmp_path):
    files, expected = sorted(PHOTOS.rglob("*.png")), json.loads((stored / "scores.json").read_text())
    np.testing.assert_allclose(
        ForeheadVerifier.from_pretrained(stored / "verifier").compare(files[0], files), expected, atol=1e-4
    )
    tuned = train_verifier(tmp_path / "tuned", other_photos, pretrained=stored / "verifier", max_train_steps=0)
    assert tuned.provenance.credit == "Generated_too."


def test_a_verifiers_run_is_known_as_the_same_run(stored):
    train_verifier(stored / "verifier", PHOTOS, max_train_steps=5, train_batch_size=4, mixed_precision="no")
    assert (stored / "verifier" / "README.md").read_text(encoding="utf-8").count(r"Generated\_too.") == 1


def test_a_training_state_resumes_to_the_weights_that_its_release_reached(stored):
    reached = {
        name: value.clone()
        for name, value in Edge2FCPipeline.from_pretrained(stored / "generator").unet.state_dict().items()
    }
    shape = {"resolution": (32, 64), "block_out_channels": (8, 8), "adversarial_share": 0}
    settings = {"max_train_steps": 4, "train_batch_size": 2, "lr_warmup_steps": 0, "mixed_precision": "no"}
    resumed = train_generator(stored / "generator", PHOTOS, **shape, **settings, checkpointing_steps=1)
    assert not (stored / "generator" / "checkpoint-1").exists()
    torch.testing.assert_close(resumed.unet.state_dict(), reached, atol=1e-4, rtol=0)
    assert resumed.config.data_credit == "Generated."


def test_a_verifier_with_a_cohort_scores_its_stored_templates_as_it_did():
    stored, files = PHOTOS.with_name("0.4.0"), sorted(PHOTOS.rglob("*.png"))
    verifier, expected = ForeheadVerifier.from_pretrained(stored / "verifier"), (stored / "scores.json").read_text()
    scores = verifier.match(np.load(stored / "template.npy"), verifier.encode(files))
    np.testing.assert_allclose(scores, json.loads(expected), atol=1e-4)
