import json

import numpy as np
from device_runs import device_runs, run, run_on_device
from stand_in import NAME

from fc_diffusers import ForeheadVerifier, Gallery


def test_a_moved_verifier_gives_the_cpus_scores(other_photos):
    photos, verifier = sorted(other_photos.rglob("*.png"))[:4], ForeheadVerifier.from_pretrained("verifier-small")
    templates = verifier.encode(photos)
    expected = verifier.match(templates, templates)
    with device_runs("convolution"):
        np.testing.assert_allclose(verifier.to(NAME).compare(photos, photos), expected, atol=1e-4)
    np.testing.assert_allclose(verifier.match(templates, templates.numpy()), expected, atol=1e-4)


def test_evaluate(photos, tmp_path, capsys):
    run("generate", tmp_path, "--identities", 10, "--images-per-identity", 4)
    capsys.readouterr()
    run_on_device("evaluate", tmp_path, "--real", photos, "--network", "microsoft/resnet-18", "--json")
    assert json.loads(capsys.readouterr().out)["fid"] > 0


def test_an_experiments_stages_get_the_device(photos, other_photos, write_people, tiny_network, tmp_path, monkeypatch):
    out, reports = tmp_path / "out", tmp_path / "reports"
    reports.mkdir()
    monkeypatch.setenv("STAND_IN_REPORTS", str(reports))
    people = ["--train", photos, "--test", other_photos, "--validation", write_people(tmp_path / "others", 3, 2, 102)]
    sizes = ["--steps", 4, "--seeds", 1, "--identities", 20, "--few-people", 0]
    run("experiment", out, *people, *sizes, "--preset", "scaling", "--network", tiny_network)
    assert (out / "report.html").exists()
    assert any("convolution_backward" in json.loads(report.read_text()) for report in reports.iterdir())


def test_test_and_a_gallery(other_photos, tmp_path):
    run_on_device("test", "verifier-small", other_photos)
    verifier = ForeheadVerifier.from_pretrained("verifier-small").to(NAME)
    gallery = Gallery.load(Gallery(verifier).enrol(other_photos).save(tmp_path / "gallery"), verifier)
    assert gallery.search(other_photos / "p101-2" / "0.png")[0].identity == "p101-2"
