import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional as F

from fc_diffusers import (
    CreasePromptPipeline,
    DiffEdgesPipeline,
    Edge2FCPipeline,
    ForeheadVerifier,
    evaluate_verifier,
    generate,
    train_generator,
    train_verifier,
)
from fc_diffusers.cli import train_bbdm, train_ddpm
from fc_diffusers.cli import train_verifier as verifier_script
from fc_diffusers.data.people import People
from fc_diffusers.evaluation.following import prompt_following
from fc_diffusers.training.verifiers import trainer

PROMPTS = CreasePromptPipeline()(20, seed=2)


@pytest.fixture(scope="module")
def tinted(other_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tinted")
    for path in other_photos.rglob("*.png"):
        (folder / path.parent.name).mkdir(exist_ok=True)
        pixels = np.asarray(Image.open(path).resize((96, 32))) * (1, 0.85, 0.6)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / path.parent.name / path.name)
    return folder


def card(folder):
    return (folder / "README.md").read_text(encoding="utf-8")


def test_no_steps_refit_the_skin_and_leave_the_networks_answers(pipe, tinted, tmp_path):
    options = "--pretrained_model_name_or_path edge2fc-small --max_train_steps 0 --data_credit Ours"
    train_bbdm.main(f"--train_data_dir {tinted} --output_dir {tmp_path} {options}".split())
    refitted = Edge2FCPipeline.from_pretrained(tmp_path)
    red, _, blue = refitted(PROMPTS, output_type="np").images.mean((0, 1, 2))
    wanted = np.mean([image.mean((0, 1)) for image in People.load(tinted).images], axis=0)
    assert blue / red == pytest.approx(wanted[2] / wanted[0], abs=0.03)
    assert refitted.creases != pipe.creases
    assert refitted.capture.config.fitted_pairs == 12

    appearance, maps, state = pipe.codec.draw([1, 2], [None] * 2), torch.rand(2, 1, 64, 192), torch.randn(2, 3, 64, 192)
    before, after = (
        each.codec.from_maps(maps, appearance).predict(each.unet, state, torch.tensor(900), True)
        for each in (pipe, refitted)
    )
    torch.testing.assert_close(after, before, atol=1e-4, rtol=0)
    assert all(text in card(tmp_path) for text in ("Ours", "London Set", "started from edge2fc-small"))
    assert refitted.provenance.people == 6
    assert {*pipe.provenance.hashes} < {*refitted.provenance.hashes}


def test_the_critic_learns_first_and_ten_steps_keep_the_creases(pipe, tinted, tmp_path):
    options = {"max_train_steps": 10, "checkpointing_steps": 1, "checkpoints_total_limit": 10, "train_batch_size": 4}
    tuned = train_generator(tmp_path, tinted, pretrained="edge2fc-small", **options)
    heads = [load_file(tmp_path / f"checkpoint-{step}" / "model.safetensors")["unet.head.weight"] for step in (1, 10)]
    assert [torch.equal(head, pipe.unet.head.weight) for head in heads] == [True, False]
    assert prompt_following([*map(np.asarray, PROMPTS.images)], [*map(np.asarray, tuned(PROMPTS).images)]) >= 0.9
    assert tuned.config.num_inference_steps == 1


def test_a_model_without_a_relief_keeps_its_kind_unless_it_is_asked_to_learn_one(tinted, tmp_path):
    options = {"pretrained": "edge2fc-lines", "train_batch_size": 2}
    assert train_generator(tmp_path / "lines", tinted, max_train_steps=1, **options).relief is None
    with pytest.raises(ValueError, match="must be trained to read one"):
        train_generator(tmp_path / "folds", tinted, "small", max_train_steps=0, **options)
    train_generator(tmp_path / "folds", tinted, "small", max_train_steps=2, **options)
    images = Edge2FCPipeline.from_pretrained(tmp_path / "folds")(PROMPTS, brow_raise=0.8).images
    assert prompt_following([*map(np.asarray, PROMPTS.images)], [*map(np.asarray, images)]) >= 0.5


def test_photos_without_mates_keep_the_captures_and_the_size_may_change(pipe, tinted, tmp_path):
    singles = People.load(tinted)
    tuned = train_generator(
        tmp_path, singles.select(singles.is_first), pretrained="edge2fc-small", max_train_steps=0, resolution=(128, 384)
    )
    assert torch.equal(tuned.capture.factor, pipe.capture.factor)
    assert Edge2FCPipeline.from_pretrained(tmp_path)(PROMPTS[0]).images[0].size == (384, 128)


def test_diffedges_is_fine_tuned_and_its_credit_grows_once(tinted, tmp_path):
    for source, name in (("diffedges-small", "one"), (tmp_path / "one", "two"), (tmp_path / "one", "two")):
        options = f"--pretrained_model_name_or_path {source} --max_train_steps 1 --data_credit Study-{name}"
        train_ddpm.main(f"--train_data_dir {tinted} --output_dir {tmp_path / name} {options}".split())
    shipped, tuned = (DiffEdgesPipeline.from_pretrained(each) for each in ("diffedges-small", tmp_path / "two"))
    assert tuned.config.data_credit == f"Study-two. Study-one. {shipped.config.data_credit}"
    assert 0 < (tuned.unet.head.weight - shipped.unet.head.weight).abs().max() < 1e-3


def test_what_fine_tuning_cannot_do_is_refused(pipe, tinted, tmp_path, snapshot):
    pipe.save_pretrained(tmp_path / "mine")
    before = snapshot(tmp_path)
    for script, options, message in (
        (train_bbdm, "--max_train_steps 0", "only refits"),
        (train_ddpm, "--pretrained_model_name_or_path edge2fc-small", "nor a bundled DiffEdgesPipeline"),
        (train_bbdm, "--pretrained_model_name_or_path edge2fc-small --preset paper", "of the preset small"),
        (train_bbdm, "--pretrained_model_name_or_path edge2fc-small --block_out_channels 8", "cannot change"),
        (
            train_bbdm,
            f"--pretrained_model_name_or_path {tmp_path / 'mine'} --output_dir {tmp_path / 'mine'}",
            "overwrite",
        ),
        (verifier_script, "--max_train_steps 0", "only recalibrates"),
        (verifier_script, "--pretrained_model_name_or_path verifier-small --preset quick", "has the preset robust"),
    ):
        with pytest.raises(SystemExit, match=message):
            script.main(f"--train_data_dir {tinted} --output_dir {tmp_path / 'out'} {options}".split())
    assert snapshot(tmp_path) == before


def test_no_steps_recalibrate_a_verifier_on_all_the_people(photos, tmp_path):
    options = "--pretrained_model_name_or_path verifier-plain --max_train_steps 0"
    verifier_script.main(f"--train_data_dir {photos} --output_dir {tmp_path} {options}".split())
    shipped, ours = (ForeheadVerifier.from_pretrained(each) for each in ("verifier-plain", tmp_path))
    assert ours.fingerprint == shipped.fingerprint
    assert ours.config.threshold != shipped.config.threshold
    assert evaluate_verifier(ours, photos)["at_threshold"]["false_matches"] == 819 // 100
    assert "14 validation people" in card(tmp_path)


def test_a_fine_tuned_verifier_starts_where_its_parent_was_and_credits_everything(photos, other_photos, tmp_path):
    synthetic = generate(tmp_path / "set", 2, 2, seed=5)
    options = {"validation": other_photos, "max_train_steps": 2, "train_batch_size": 8}
    train_verifier(tmp_path / "first", (), synthetic, data_credit="Drawn", cohort=False, **options)
    assert "London Set" in card(tmp_path / "first"), "the generator's photos are behind these weights too"
    tuned = train_verifier(tmp_path / "tuned", photos, pretrained="verifier-small", data_credit="Our lab", **options)
    images = People.load(other_photos).images
    scores = [
        each.compare(images, images).ravel() for each in (tuned, ForeheadVerifier.from_pretrained("verifier-small"))
    ]
    assert 0.9 < np.corrcoef(*scores)[0, 1] < 1
    assert tuned.config.tone_blind
    assert all(text in card(tmp_path / "tuned") for text in ("Our lab", "45 people of the Face", "US Congress"))
    with pytest.raises(ValueError, match="training photos of the pretrained verifier"):
        train_verifier(tmp_path / "again", (), synthetic, test=photos, pretrained=tmp_path / "tuned", **options)


def test_new_classes_start_where_a_trained_network_sees_them(photos, other_photos, tmp_path, monkeypatch):
    options = {"validation": other_photos, "max_train_steps": 1, "train_batch_size": 4}
    train_verifier(tmp_path / "first", photos, preset="quick", **options)
    nearest = []

    def record(objective, settings, folder):
        verifier, (person, images, _) = objective.model.verifier, objective.groups[0][3]
        cosines = F.normalize(verifier(verifier.to_pixels(images))).mean(0) @ objective.model.head.centres.T
        nearest.append((int(cosines.argmax()), 4 * person))

    monkeypatch.setattr(trainer, "train", record)
    train_verifier(tmp_path / "second", photos, pretrained=tmp_path / "first", **options)
    assert nearest == [(12, 12)]
