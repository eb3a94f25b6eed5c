import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from fc_diffusers import ForeheadVerifier, evaluate_verifier
from fc_diffusers.cli.main import main
from fc_diffusers.data.people import People
from fc_diffusers.verification.one_threshold import OneThreshold, mean_over_seeds
from fc_diffusers.verification.pairs import ScoredPairs


def gaussian_pairs(rng, people, each, genuine_mean, impostor_mean=0):
    sides = np.indices((people * each,) * 2).reshape(2, -1) // each
    genuine = sides[0] == sides[1]
    scores = rng.standard_normal(len(genuine)) + np.where(genuine, genuine_mean, impostor_mean)
    pairs = ScoredPairs(scores.astype(np.float32), genuine, sides)
    return pairs if each > 1 else pairs.select(~genuine)


def test_the_hardest_strangers_set_everybodys_threshold():
    rng = np.random.default_rng(0)
    groups = {"clean": gaussian_pairs(rng, 60, 8, 4), "creased": gaussian_pairs(rng, 300, 1, 0, impostor_mean=1)}
    summary = OneThreshold(groups).summary()
    clean, creased = summary["groups"].values()
    assert summary["threshold"] == creased["own_threshold"] == pytest.approx(1 + norm.ppf(0.99), abs=0.04)
    assert (creased["fmr_percent"], creased["fnmr_percent"]) == (pytest.approx(1, abs=0.002), None)
    assert clean["fnmr_percent"] == pytest.approx(100 * norm.cdf(norm.ppf(0.99) - 3), abs=2)
    assert clean["fnmr_interval_percent"][0] < clean["fnmr_percent"] < clean["fnmr_interval_percent"][1]


def test_few_strangers_and_unsteady_seeds_both_widen_the_interval():
    def width(strangers, *genuine_means):
        creased = gaussian_pairs(np.random.default_rng(0), strangers, 1, 0, impostor_mean=1)
        clean = (gaussian_pairs(np.random.default_rng(1), 30, 8, mean) for mean in genuine_means)
        runs = [OneThreshold({"clean": each, "creased": creased}) for each in clean]
        return np.ptp(mean_over_seeds(runs)["clean"]["fnmr_interval_percent"])

    assert 2 * width(200, 4, 4) < min(width(25, 4, 4), width(200, 3.7, 4.3))


@pytest.fixture(scope="module")
def strangers(other_photos, tmp_path_factory):
    folder = shutil.copytree(other_photos, tmp_path_factory.mktemp("strangers") / "all")
    rows = [(f"p101-{who}/{n}.png", who, 2 * who + 0.5, n) for who in range(6) for n in range(3)]
    pd.DataFrame(rows, columns=["file_name", "identity", "depth", "n"]).to_csv(folder / "metadata.csv", index=False)
    return folder


def test_groups_are_named_on_the_command_line(photos, strangers, tmp_path, capsys):
    main(f"test verifier-small {photos} --group =deep {strangers} depth>=4 n=0 --output {tmp_path}".split())
    shared = json.loads((tmp_path / "results.json").read_text())["one_threshold"]
    deep = [strangers / f"p101-{who}" / "0.png" for who in range(2, 6)]
    highest = ForeheadVerifier.from_pretrained("verifier-small").compare(deep, deep)[np.triu_indices(4, 1)].max()
    row = shared["groups"]["=deep"]
    assert (row["impostor_pairs"], row["resolved"], row["own_threshold"]) == (6, False, pytest.approx(highest))
    assert shared["threshold"] == max(each["own_threshold"] for each in shared["groups"].values())
    assert "too few pairs" in capsys.readouterr().out
    assert "\n'=deep," in (tmp_path / "one_threshold.csv").read_text(encoding="utf-8-sig").replace('"', "")


def test_conditions_alone_select_from_the_main_photos(strangers):
    rows = evaluate_verifier("verifier-small", strangers, groups={"few": "depth<=2.5"})["one_threshold"]["groups"]
    assert (rows["few"]["genuine_pairs"], rows["few"]["impostor_pairs"]) == (6, 9)
    assert People.load(strangers, ["depth>=10"]).roster == ["5"], "numbers are not compared as text"


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"all": "n=0"}, "another name"),
        ({"empty": []}, "needs photos"),
        ({"lone": "depth>=10"}, "'lone' has only one identity"),
        ({"odd": "depth>=deep"}, "values include '0.5'"),
        ({"typo": "dept>4"}, "columns are .*depth"),
        ({".": "n=0"}, "name comes first"),
    ],
)
def test_impossible_groups_are_explained(strangers, groups, message):
    with pytest.raises(ValueError, match=message):
        evaluate_verifier("verifier-small", strangers, groups=groups)
