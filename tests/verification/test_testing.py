import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri
from skimage.color import rgb2lab
from sklearn.metrics import top_k_accuracy_score

from fc_diffusers import ForeheadVerifier, det_plot, evaluate_verifier, train_verifier, verification_metrics
from fc_diffusers.cli.main import main
from fc_diffusers.data.people import People
from fc_diffusers.verification.groups import list_groups
from fc_diffusers.verification.identification import identification_rates
from fc_diffusers.verification.pairs import ScoredPairs
from fc_diffusers.verification.score_files import read_scores
from fc_diffusers.verification.tables import latex_table


@pytest.fixture(scope="module")
def study(photos, tmp_path_factory):
    """With a trait of people, one of photos, and ids that a spreadsheet would run or merge."""
    folder = shutil.copytree(photos, tmp_path_factory.mktemp("study") / "photos")
    names = ["=1+1", "007", "7", "@home", "O'Hara, Jo", *(f"p{number}" for number in range(9))]
    rows = [
        (
            f"p100-{person}/{photo}.png",
            name,
            "probe" if photo else "gallery",
            "ab"[person % 2],
            f"phone {photo}",
            20 + person,
        )
        for person, name in enumerate(names)
        for photo in range(3)
    ]
    pd.DataFrame(rows, columns=["file_name", "identity", "role", "site", "camera", "age"]).to_csv(
        folder / "metadata.csv", index=False
    )
    return folder


def printed(capsys, *arguments):
    main([*map(str, arguments), "--json"])
    return json.loads(capsys.readouterr().out)


def test_rates_are_those_of_the_scores(study):
    verifier, images = ForeheadVerifier.from_pretrained("verifier-small"), People.load(study).images
    probes, results = (
        np.flatnonzero(np.arange(42) % 3),
        evaluate_verifier(verifier, study, by=["site", "camera", "age"]),
    )
    scores, owner = verifier.compare(images[probes], images[::3]), probes // 3
    genuine, accepted = owner[:, None] == np.arange(14), scores >= verifier.config.threshold
    assert results["eer_percent"] == pytest.approx(100 * verification_metrics(scores[genuine], scores[~genuine]).eer)
    assert results["cmc_percent"][:3] == pytest.approx(
        [100 * top_k_accuracy_score(owner, scores, k=k) for k in (1, 2, 3)]
    )
    for row, part in (
        (results, np.ones_like(genuine)),
        (results["groups"]["site"]["b"], (owner % 2 == 1)[:, None] & (np.arange(14) % 2 == 1)),
        (results["groups"]["camera"]["phone 2"], (probes % 3 == 2)[:, None] & np.ones(14, bool)),
    ):
        assert (row["genuine_pairs"], row["impostor_pairs"]) == ((part & genuine).sum(), (part & ~genuine).sum())
        assert row["at_threshold"]["fmr_percent"] == pytest.approx(100 * accepted[part & ~genuine].mean())
        assert row["at_threshold"]["fnmr_percent"] == pytest.approx(100 * (~accepted)[part & genuine].mean())
    assert [*results["groups"]["age"]] == ["20 to 24", "25 to 29", "30 to 33"]
    assert [row["people"] for row in results["groups"]["skin tone"].values()] == [5, 5, 4]
    by_tone = np.argsort([np.median(rgb2lab(image)[..., 0]) for image in images[::3]])
    tones = list_groups(People.load(study), [])["skin tone"].to_numpy()[::3]
    assert [tones[person].partition(",")[0] for person in by_tone[[0, 1, -2, -1]]] == ["darker"] * 2 + ["lighter"] * 2
    assert results["controls"]["Mean colour alone, on colour photos"]["eer_percent"] < 10


def test_ranks_without_roles_leave_one_out_and_ties_count_against():
    # Photos 0 and 1 are one person's, and 2 is another's. Photo 1 is as like the stranger as like its mate.
    rows = np.array([[0, 0, 1], [1, 2, 2]])
    pairs = ScoredPairs(np.array([0.5, 0.1, 0.5]), np.array([True, False, False]), rows // 2, rows)
    assert identification_rates(pairs, both_ways=True)["cmc_percent"] == [50, 100]


def test_the_report_reads_back_and_its_text_stays_text(study, tmp_path, capsys):
    results = printed(capsys, "test", "verifier-synthetic", study, "--output", tmp_path / "ours")
    assert [*results["groups"]] == ["skin tone", "site", "camera"]
    assert results["eer_interval_percent"]
    assert printed(capsys, "score", tmp_path / "ours" / "scores.csv").items() <= results.items()
    stored = pd.read_csv(tmp_path / "ours" / "scores.csv", dtype=str)
    assert {"'=1+1", "007", "7", "'@home"} < {*stored["probe_id"]}
    assert stored.loc[0, ["probe_file", "gallery_file"]].tolist() == ["p100-0/1.png", "p100-0/0.png"]
    for name, start in {"det.pdf": b"%PDF", "cmc.svg": b"<?xml", "worst_pairs_REAL_PHOTOS.png": b"\x89PNG"}.items():
        assert (tmp_path / "ours" / name).read_bytes().startswith(start)
    with pytest.raises(SystemExit, match="different test report"):
        main(["test", "verifier-small", str(study), "--output", str(tmp_path / "ours")])

    shutil.copy(tmp_path / "ours" / "scores.csv", tmp_path / "their_$1.csv")
    main(["report", *(str(tmp_path / name) for name in ("both", "ours", "their_$1.csv"))])
    table = pd.read_csv(tmp_path / "both" / "rates.csv")
    assert table["System"].tolist() == ["ours", "their_$1"]
    assert table["EER %"].tolist() == [round(results["eer_percent"], 2)] * 2
    assert r"their\_\$1 &" in (tmp_path / "both" / "rates.tex").read_text()


def test_people_whom_the_verifier_learned_are_refused(photos, other_photos, tmp_path):
    train_verifier(tmp_path, other_photos, validation=photos, preset="local", max_train_steps=1, train_batch_size=4)
    with pytest.raises(ValueError, match="6 people whom it saw"):
        evaluate_verifier(tmp_path, other_photos)
    assert evaluate_verifier(tmp_path, other_photos, allow_training_people=True)["training_people"] == 6


def test_normal_scores_give_a_straight_det_curve():
    quantiles = ndtri(np.linspace(0, 1, 20_001)[1:-1])
    axes = det_plot({"normal": verification_metrics(2 + quantiles, quantiles)}).axes[0]
    x, y = axes.transScale.transform(axes.lines[0].get_xydata())[:400].T
    np.testing.assert_allclose(x + y, -2, atol=0.1)


def test_latex_runs_none_of_a_users_text():
    table = latex_table([["A", "B"], [r"[x] \input{a} 50% & _", "1"]])
    assert r"{[x] \textbackslash{}input\{a\} 50\% \& \_} & 1 \\" in table


def test_tmr_intervals_hold_the_true_rate():
    rng, people = np.random.default_rng(0), np.indices((160, 160)).reshape(2, -1) // 4
    genuine, truth, held = people[0] == people[1], 100 * ndtr((3 - ndtri(0.99)) / np.hypot(1, 0.5)), 0
    for _ in range(10):
        scores = rng.standard_normal(160**2) + genuine * rng.normal(3, 0.5, 40)[people[0]]
        low, high = ScoredPairs(scores, genuine, people).summary()["tmr_interval_percent_at_fmr_percent"]["1"]
        held += low < truth < high < low + 20
    assert held >= 8


def test_reports_and_plots_replace_only_our_own_work(photos, other_photos, tmp_path):
    ours, theirs, both = (str(tmp_path / name) for name in ("ours", "theirs", "both"))
    for model, folder in (("verifier-small", ours), ("verifier-small", ours), ("verifier-synthetic", theirs)):
        evaluate_verifier(model, other_photos, folder)
    main(["report", both, ours])
    main(["report", both, ours, theirs])
    with pytest.raises(SystemExit, match="not among these"):
        main(["report", both, theirs])
    (tmp_path / "ours" / "rates.tex").write_text("my caption")
    with pytest.raises(FileExistsError, match=r"rates\.tex has been edited"):
        evaluate_verifier("verifier-small", other_photos, ours)
    photo = shutil.copy(photos / "p100-0" / "0.png", tmp_path)
    with pytest.raises(SystemExit, match="may be no plot"):
        main(["score", ours, "--plot", photo])
    main(["score", ours, "--plot", f"{ours}/det.pdf"])


def test_the_people_who_set_the_threshold_are_counted(photos, other_photos, tmp_path):
    train_verifier(tmp_path, validation=other_photos, pretrained="verifier-small", max_train_steps=0)
    assert [evaluate_verifier(tmp_path, each)["calibration_people"] for each in (other_photos, photos)] == [6, 0]


def test_somebody_may_be_called_na(other_photos, tmp_path):
    folder = shutil.copytree(other_photos, tmp_path / "photos")
    (folder / "p101-0").rename(folder / "NA")
    evaluate_verifier("verifier-small", folder, tmp_path / "report")
    assert len(np.unique(read_scores([tmp_path / "report"], None).people)) == 6
