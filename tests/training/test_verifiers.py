import json
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import fc_diffusers
from fc_diffusers import ForeheadVerifier, Stage, generate
from fc_diffusers.cli import train_bbdm, train_verifier
from fc_diffusers.data.people import People
from fc_diffusers.training.verifiers import trainer
from fc_diffusers.training.verifiers.recipes import RECIPES
from fc_diffusers.training.verifiers.splits import VerifierData
from fc_diffusers.training.verifiers.stages import Adapting
from fc_diffusers.verification.matchers import PatchMatcher
from fc_diffusers.verification.protocol import score_people


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("synthetic"), 10, 3, seed=9)


def train(out, **options):
    options = {"output_dir": out, "train_batch_size": 8, "lr_warmup_steps": 0, "preset": "local"} | options
    train_verifier.main([f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()])
    return json.loads((out / "results.json").read_text())


def test_the_threshold_is_calibrated_on_validation_people(photos, other_photos, tmp_path):
    results = train(
        tmp_path, train_data_dir=other_photos, validation_data_dir=photos, max_train_steps=3, tone_blind=True
    )
    verifier = ForeheadVerifier.from_pretrained(tmp_path)
    scored = score_people(verifier.compare, People.load([photos]))
    assert 0.005 < (scored.scores[~scored.genuine] >= verifier.config.threshold).mean() <= 0.01
    assert results["reports"]["validation"]["Verifier"]["eer_percent"] == pytest.approx(100 * scored.metrics.eer)
    assert "Mean colour alone, on colour photos" in results["reports"]["validation"]


@pytest.mark.parametrize("preset", ["robust", "pretrain", "local", "spectral", "quick"])
def test_a_verifier_learns_its_training_people(synthetic, other_photos, tmp_path, preset):
    margins = []
    for steps in (1, 50):
        train(
            tmp_path / str(steps),
            synthetic_data_dir=synthetic,
            validation_data_dir=other_photos,
            preset=preset,
            max_train_steps=steps,
            **{"no-cohort": True},
        )
        scored = score_people(ForeheadVerifier.from_pretrained(tmp_path / str(steps)).compare, People.load([synthetic]))
        margins.append(scored.scores[scored.genuine].mean() - scored.scores[~scored.genuine].mean())
    assert margins[1] > margins[0] + 0.05


def test_the_curriculum_adds_people_keeps_its_budget_and_fine_tunes_the_best_cycle(
    photos, synthetic, tmp_path, monkeypatch
):
    stages, real_train, eers = [], trainer.train, iter([0.3, 0.1, 0.2])

    def record(objective, settings, folder):
        start = objective.model.verifier.network.projection.weight.detach().clone()
        stages.append(([len(group) for group in objective.groups], settings.max_train_steps, start))
        real_train(objective, settings, folder)

    monkeypatch.setattr(trainer, "train", record)
    monkeypatch.setattr(trainer, "validation_eer", lambda *_: next(eers))
    train(
        tmp_path,
        train_data_dir=photos,
        synthetic_data_dir=synthetic,
        preset="quick",
        max_train_steps=16,
        identities_per_cycle=4,
    )
    assert [people for people, _, _ in stages] == [[11], [11, 4], [11, 8], [11, 10], [11]]
    assert sum(steps for _, steps, _ in stages) == 16
    best = load_file(tmp_path / "stages" / "cycle-2" / "student.safetensors")["verifier.network.projection.weight"]
    assert torch.equal(stages[-1][2], best)


@pytest.mark.parametrize(("options", "stage"), [({}, "all"), ({"identities_per_cycle": 50}, "cycle-1")])
def test_many_identities_are_learned_at_once_unless_cycles_are_asked_for(
    photos, synthetic, tmp_path, monkeypatch, options, stage
):
    monkeypatch.setattr("fc_diffusers.training.verifiers.stages._MOST_IN_CYCLES", 9)
    train(tmp_path, train_data_dir=photos, synthetic_data_dir=synthetic, max_train_steps=4, **options)
    assert (tmp_path / "stages" / stage).is_dir()


def test_a_curriculum_resumes_exactly(photos, synthetic, tmp_path):
    options = {"train_data_dir": photos, "synthetic_data_dir": synthetic, "preset": "quick", "max_train_steps": 12}
    whole = train(tmp_path, **options, identities_per_cycle=5)
    weights = (tmp_path / "diffusion_pytorch_model.safetensors").read_bytes()
    for stage in ("cycle-2", "fine-tune"):
        shutil.rmtree(tmp_path / "stages" / stage)
    assert train(tmp_path, **options, identities_per_cycle=5) == whole
    assert (tmp_path / "diffusion_pytorch_model.safetensors").read_bytes() == weights


def test_leaks_and_lone_identities_are_refused_before_training(photos, other_photos, tmp_path):
    leaky = shutil.copytree(other_photos, tmp_path / "leaky")
    shutil.copy(photos / "p100-3" / "1.png", leaky / "p101-0" / "9.png")
    lone = shutil.copytree(photos / "p100-0", tmp_path / "lone" / "p").parent
    for options, message in (
        (
            {"train_data_dir": photos, "validation_data_dir": photos},
            "identity 'p100-0' is in both training and validation",
        ),
        ({"train_data_dir": photos, "test_data_dir": leaky}, r"one photo is in both .*1\.png.*9\.png"),
        (
            {"train_data_dir": photos, "validation_data_dir": other_photos, "test_data_dir": other_photos},
            "in both validation and test",
        ),
        ({"train_data_dir": lone, "validation_data_dir": other_photos}, "one identity"),
    ):
        with pytest.raises(SystemExit, match=message):
            train(tmp_path / "out", max_train_steps=1, **options)
    assert not (tmp_path / "out").exists()


def test_the_papers_verifier_trains(photos, other_photos, tmp_path):
    train(tmp_path, train_data_dir=photos, preset="paper", max_train_steps=1, train_batch_size=4)
    photo = other_photos / "p101-0" / "0.png"
    np.testing.assert_allclose(ForeheadVerifier.from_pretrained(tmp_path).compare(photo, photo), [[1]], atol=1e-5)


def test_a_generators_own_people_cannot_test_what_it_taught(photos, other_photos, tmp_path):
    tiny = "--resolution 32 64 --block_out_channels 16 16 --max_train_steps 1 --adversarial_share 0"
    train_bbdm.main(f"--train_data_dir {other_photos} --output_dir {tmp_path / 'generator'} {tiny}".split())
    drawn, renamed = generate(tmp_path / "set", 4, 2, model=tmp_path / "generator"), tmp_path / "renamed"
    for path in other_photos.rglob("*.png"):
        (renamed / f"x{path.parent.name}").mkdir(parents=True, exist_ok=True)
        Image.open(path).save(renamed / f"x{path.parent.name}" / f"{path.stem}.jpg", quality=90)
    options = {"synthetic_data_dir": drawn, "validation_data_dir": photos, "max_train_steps": 1}
    with pytest.raises(SystemExit, match="test data and the training photos of the synthetic data's generator"):
        train(tmp_path / "out", test_data_dir=renamed, **options)
    assert train(tmp_path / "out", **options)["reports"]["validation"]


@pytest.mark.parametrize("seed", range(6))
def test_the_held_out_fifth_has_mates(photos, tmp_path, seed):
    for place, person in enumerate(np.random.default_rng(seed).permutation(sorted(photos.iterdir()))[:10]):
        shutil.copytree(person, tmp_path / person.name, ignore=shutil.ignore_patterns("[12].png" if place > 1 else ""))
    data = VerifierData.load([tmp_path], [], [], [])
    assert (len(data.real.roster), len(data.validation.roster)) == (8, 2)
    assert len(data.validation) > 2


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ("all-at-once", [("all", [11, 10], 8, 1)]),
        ("pretrain", [("pretrain", [10], 6, 1), ("fine-tune", [11], 2, 0.5)]),
        ("auto", [("all", [11, 10], 8, 1)]),
        (
            [Stage("few", 2, real=False, synthetic=3), Stage("both", 1, rate=0.1)],
            [("few", [3], 2, 1), ("both", [11, 10], 1, 0.1)],
        ),
    ],
)
def test_stages_decide_who_is_learned_from_and_how_long(photos, synthetic, tmp_path, monkeypatch, stages, expected):
    ran = []

    def record(objective, settings, folder):
        ran.append((folder.name, [*map(len, objective.groups)], settings.max_train_steps, settings.learning_rate))

    monkeypatch.setattr(trainer, "train", record)
    fc_diffusers.train_verifier(
        tmp_path, photos, synthetic, stages=stages, cohort=False, max_train_steps=8, learning_rate=1
    )
    assert ran == expected


@pytest.mark.parametrize(("robust", "real_share"), [(True, 3 / 4), (False, 1 / 2)])
def test_real_people_fill_their_share_of_a_mixed_batch(photos, synthetic, tmp_path, monkeypatch, robust, real_share):
    batches = []
    monkeypatch.setattr(trainer, "train", lambda work, *_: batches.append(work.batch(32, np.random.default_rng(0))))
    options = {"stages": "all-at-once", "cohort": False, "max_train_steps": 1}
    fc_diffusers.train_verifier(tmp_path, photos, synthetic, robust=robust, **options)
    assert (batches[0]["labels"] < 4 * 11).float().mean() == real_share


def test_the_pretraining_preset_draws_its_people_and_adapts_gently_to_few(photos, tmp_path, monkeypatch):
    ran, people = [], RECIPES["pretrain"].pretraining.people
    monkeypatch.setitem(people, "identities", 5)

    def record(objective, settings, folder):
        ran.append(([*map(len, objective.groups)], settings.max_train_steps, settings.learning_rate))

    monkeypatch.setattr(trainer, "train", record)
    fc_diffusers.train_verifier(tmp_path / "ours", photos, preset="pretrain", learning_rate=1)
    assert ran == [([5], 2400, 1), ([11], 200, 0.5 * 11 / 40)]
    assert len(People.load(tmp_path / "ours-people")) == 10
    assert ForeheadVerifier.from_pretrained(tmp_path / "ours").encode(photos / "p100-0" / "0.png").shape == (1, 256)


def test_a_robust_run_that_began_by_pretraining_goes_on_so(photos, synthetic, tmp_path, monkeypatch):
    options = {"cohort": False, "max_train_steps": 4, "train_batch_size": 4}
    with monkeypatch.context() as earlier:
        pretraining = replace(RECIPES["pretrain"].pretraining, adapting=Adapting())
        earlier.setitem(RECIPES, "robust", replace(RECIPES["robust"], pretraining=pretraining))
        begun = fc_diffusers.train_verifier(tmp_path, photos, synthetic, **options).fingerprint
    shutil.rmtree(tmp_path / "stages" / "fine-tune")
    assert fc_diffusers.train_verifier(tmp_path, photos, synthetic, **options).fingerprint == begun


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ("pretrain", "need both real and synthetic"),
        ([Stage("../a", 1)], "one word"),
        ([Stage("a", 1, from_best_of=("b",))], "only from earlier stages"),
        ([Stage("a", 1, real=False)], "one identity or none"),
    ],
)
def test_impossible_stages_are_refused_before_anything_is_written(photos, tmp_path, stages, message):
    with pytest.raises(ValueError, match=message):
        fc_diffusers.train_verifier(tmp_path / "out", photos, stages=stages)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("preset", "size"), [*product(("local", "spectral", "quick"), ((128, 384), (224, 224)))])
def test_verifiers_train_and_match_at_other_sizes(other_photos, tmp_path, preset, size):
    fc_diffusers.train_verifier(
        tmp_path, other_photos, preset=preset, resolution=size, max_train_steps=1, train_batch_size=4
    )
    verifier, (one, stranger) = ForeheadVerifier.from_pretrained(tmp_path), People.load(other_photos).images[:4:3]
    assert verifier.standardize(one).shape[:2] == size
    same, other = verifier.compare(one, [one, stranger])[0]
    assert same == pytest.approx(1, abs=1e-3) != other


@pytest.mark.parametrize("shape", [(16, 48), (32, 96), (56, 56)])
def test_the_local_matcher_covers_and_searches_a_map_of_any_size(shape):
    descriptors = torch.nn.functional.normalize(torch.randn(1, 16, *shape, generator=torch.manual_seed(0)))
    moved, half = descriptors.roll((shape[0] // 8, shape[1] // 16), (2, 3)), descriptors.clone()
    half[..., : shape[1] // 16 + 3 * (shape[1] // 8)] = 0
    assert PatchMatcher()(descriptors, torch.cat([moved, half]))[0].tolist() == pytest.approx(
        [1, (4 / 7) ** 0.5], abs=0.03
    )
