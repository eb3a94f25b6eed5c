import json
import re

import numpy as np
import pytest

from fc_diffusers import ForeheadVerifier, evaluate_verifier
from fc_diffusers.cli.main import main
from fc_diffusers.data.people import People
from fc_diffusers.verification.protocol import score_people


def test_an_experiment_makes_every_table_and_resumes(
    photos, other_photos, write_people, tiny_network, tmp_path, capsys
):
    out, validation = tmp_path / "out", write_people(tmp_path / "validation", 3, 2, seed=102)
    command = (
        f"experiment {out} --train {photos} --test {other_photos} --validation {validation} --preset quick --tone-blind"
    )
    command += f" --verifier pretrain --steps 6 --identities 4 --generator-steps 2 --network {tiny_network}"
    main([*command.split(), "--dry-run"])
    assert "Roughly" in capsys.readouterr().out
    assert not out.exists()

    main(command.split())
    results = json.loads((out / "results.json").read_text())
    assert [row["images"] for row in results["sets"]] == [44, 40, 40, 56, 40, 40, 48]
    assert len(results["verification"]) == 9 + 2
    verifier = ForeheadVerifier.from_pretrained(out / "verifiers" / "real-seed0")
    expected = score_people(verifier.compare, People.load([other_photos])).metrics.eer
    assert results["verification"][0]["eer_percent"] == pytest.approx(100 * expected)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 11
    assert str(tmp_path) not in page

    scores = out / "verifiers" / "bspline-cpd-seed0" / "test_scores.npz"
    expected_scores, untouched = np.load(scores)["scores"], (out / "quality" / "real.npy").stat().st_mtime_ns
    scores.unlink()
    capsys.readouterr()
    main(command.split())
    assert "1 of 10 stages to run" in capsys.readouterr().out
    np.testing.assert_array_equal(np.load(scores)["scores"], expected_scores)
    assert (out / "quality" / "real.npy").stat().st_mtime_ns == untouched

    with pytest.raises(SystemExit, match="different experiment"):
        main([*command.split(), "--steps", "7"])


def test_a_scaling_study_trains_on_growing_parts_of_one_set(photos, other_photos, write_people, tiny_network, tmp_path):
    out, validation = tmp_path / "out", write_people(tmp_path / "validation", 3, 2, seed=102)
    command = f"experiment {out} --train {photos} --test {other_photos} --validation {validation} --preset scaling"
    group = ["--group", "more", str(validation)]
    main([*command.split(), "--steps=4", "--seeds=1", "--identities=20", f"--network={tiny_network}", *group])
    results = json.loads((out / "results.json").read_text())
    rows = results["verification"]
    alone = evaluate_verifier(out / "verifiers" / "real-seed0", other_photos, groups={"more": validation})
    for name, row in results["one_threshold"]["Real"].items():
        assert row["fnmr_percent"] == alone["one_threshold"]["groups"][name]["fnmr_percent"]
    assert ["eer_change_from_bspline_vpd_interval_points" in row for row in rows] == [*2 * (0, 0, 0, 1, 1, 1), 0]
    assert len([*out.glob("verifiers/start-*/pretrain")]) == 4, "the few and the many share their pre-training"
    for count in (2, 5, 20):
        for name, people in (("", 14), ("-8-people", 8)):
            card = (out / "verifiers" / f"fitted-{count}{name}-seed0" / "README.md").read_text(encoding="utf-8")
            assert f"of {people} real people, and {2 * count} images of {count} synthetic identities" in card
    assert "against the number of synthetic identities" in (out / "report.html").read_text(encoding="utf-8")
