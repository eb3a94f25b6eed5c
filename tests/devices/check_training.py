import json
import shutil

import pytest
import torch
from device_runs import device_runs, run, run_on_device, train_on_device
from safetensors.torch import load_file
from stand_in import NAME

from fc_diffusers import ForeheadDDPMPipeline, PermuteAugPipeline, load_foreheads
from fc_diffusers.cli import train_bbdm, train_ddpm, train_verifier

TINY = ["--resolution", 32, 64, "--block_out_channels", 16, 16, "--max_train_steps", 2, "--lr_warmup_steps", 0]


@pytest.fixture
def train_generator(other_photos, tmp_path):
    def train(script, name, *more):
        return train_on_device(script, tmp_path / name, "--train_data_dir", other_photos, *TINY, *more)

    return train


def weights(folder):
    return load_file(folder / "unet" / "diffusion_pytorch_model.safetensors")


def test_the_default_bridge_meets_its_critic_previews_and_resumes(train_generator, tmp_path):
    more = ["--adversarial_share", 0.5, "--checkpointing_steps", 1]
    whole = train_generator(train_bbdm, "whole", *more)
    assert (whole / "samples" / "step-000002.png").exists()
    shutil.copytree(whole, tmp_path / "stopped", ignore=shutil.ignore_patterns("checkpoint-2", "unet"))
    torch.testing.assert_close(weights(train_generator(train_bbdm, "stopped", *more)), weights(whole))


def test_the_papers_bridge_trains_and_generates(train_generator, tmp_path):
    model = train_generator(train_bbdm, "model", "--preset", "paper", "--resolution", 32, "--block_out_channels", 32)
    run_on_device("generate", tmp_path / "set", "--model", model, "--identities", 1, "--steps", 2)
    assert load_foreheads(tmp_path / "set")[0]["image"].size == (32, 32)


def test_diffedges_trains_and_previews(train_generator):
    assert (train_generator(train_ddpm, "model", "--preset", "edges") / "samples" / "step-000002.png").exists()


def test_permuteaugs_models_train_generate_and_move(train_generator, other_photos, tmp_path):
    bridge = train_generator(train_bbdm, "bridge", "--preset", "permuteaug")
    ddpm = train_generator(train_ddpm, "ddpm", "--preset", "photos")
    for preset, sources in {
        "sa-permuteaug": ["--source-model", ddpm, "--identities", 1],
        "ss-permuteaug": ["--photos", other_photos],
    }.items():
        run_on_device(
            "generate", tmp_path / preset, "--preset", preset, "--model", bridge, "--images-per-identity", 2, *sources
        )
    with device_runs("convolution"):
        photos = ForeheadDDPMPipeline.from_pretrained(ddpm).to(NAME)(num_inference_steps=2).images
    assert PermuteAugPipeline.from_pretrained(bridge).to(NAME)(photos, output_type="pt").images.device.type == NAME


@pytest.mark.parametrize("preset", ["robust", "local", "spectral", "paper"])
def test_a_verifier_trains_and_is_calibrated(other_photos, tmp_path, preset):
    options = ["--preset", preset, "--max_train_steps", 1, "--train_batch_size", 4]
    train_on_device(train_verifier, tmp_path, "--train_data_dir", other_photos, *options)
    assert -1 <= json.loads((tmp_path / "results.json").read_text())["threshold"] <= 1


def test_a_compact_embedding_pretrains_and_is_fine_tuned(other_photos, tmp_path):
    run("generate", tmp_path / "set", "--identities", 2, "--images-per-identity", 2)
    options = ["--train_data_dir", other_photos, "--synthetic_data_dir", tmp_path / "set", "--preset", "pretrain"]
    out = train_on_device(train_verifier, tmp_path / "out", *options, "--max_train_steps", 2, "--train_batch_size", 4)
    assert sorted(path.name for path in (out / "stages").iterdir()) == ["fine-tune", "pretrain"]


def test_a_curriculum_grows_its_classes_and_resumes(other_photos, tmp_path):
    run("generate", tmp_path / "set", "--identities", 2, "--images-per-identity", 2)
    options = ["--train_data_dir", other_photos, "--synthetic_data_dir", tmp_path / "set", "--preset", "quick"]
    options += ["--max_train_steps", 4, "--identities_per_cycle", 2]
    out = train_on_device(train_verifier, tmp_path / "verifier", *options)
    whole = (out / "results.json").read_text()
    shutil.rmtree(out / "stages" / "fine-tune")
    train_on_device(train_verifier, out, *options)
    assert (out / "results.json").read_text() == whole


def test_fine_tuning_refits_and_trains(other_photos, tmp_path):
    options = ["--train_data_dir", other_photos, "--max_train_steps", 2, "--pretrained_model_name_or_path"]
    assert weights(train_on_device(train_bbdm, tmp_path / "generator", *options, "edge2fc-small"))
    first = train_on_device(train_verifier, tmp_path / "first", *options[:4], "--preset", "quick")
    assert (train_on_device(train_verifier, tmp_path / "second", *options, first) / "results.json").exists()
