import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import datasets
import huggingface_hub
import pytest
import torch
from diffusers import DiffusionPipeline
from PIL import Image
from transformers import ResNetConfig, ResNetModel

from fc_diffusers import (
    CreasePromptPipeline,
    DiffEdgesPipeline,
    Edge2FCPipeline,
    ForeheadVerifier,
    evaluate_set,
    generate,
    load_foreheads,
    prepare,
    publish,
    train_generator,
)
from fc_diffusers.cli import train_bbdm, train_verifier
from fc_diffusers.cli.main import main
from fc_diffusers.hub.checkpoints import BUNDLED
from fc_diffusers.training.generators.bridge import paper_unet

LoopbackHub = runpy.run_path(str(Path(__file__).with_name("loopback_hub.py")))["LoopbackHub"]
TINY = "--resolution 32 64 --block_out_channels 16 16 --max_train_steps 2 --adversarial_share 0"

COLLEAGUE = """
import datasets
from fc_diffusers import generate, publish
datasets.config.USE_PARQUET_EXPORT = False
publish(generate("theirs", 3, 2, model="lab/generator"), "lab/set", allow_real_photos=True)
for streaming in (True, False):
    for number, row in enumerate(datasets.load_dataset("lab/set", split="train", streaming=streaming)):
        row["image"].save(f"{streaming}-{number}.png")
"""


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with LoopbackHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        constants = huggingface_hub.constants
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)  # behind the module-level functions
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield server
        server.shutdown()


def test_a_colleague_gets_the_same_images_by_name(hub, photos, tmp_path, largest_difference):
    model = tmp_path / "model"
    train_bbdm.main(
        f"--train_data_dir {photos} --output_dir {model} {TINY} --push_to_hub --hub_model_id lab/generator".split()
    )
    repo = hub.repos["model", "lab/generator"]
    assert repo.private
    assert repo.files["README.md"] == (model / "README.md").read_bytes()
    assert {name.partition("/")[0] for name in repo.files} == {
        "README.md",
        "model_index.json",
        "capture",
        "scheduler",
        "relief",
        "skin",
        "training_photos.json",
        "unet",
    }

    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
    subprocess.run([sys.executable, "-c", COLLEAGUE], cwd=tmp_path, env=os.environ | environment, check=True)
    local = load_foreheads(generate(tmp_path / "ours", 3, 2, model=model))["image"]
    for streaming in (True, False):
        assert largest_difference(local, [Image.open(tmp_path / f"{streaming}-{n}.png") for n in range(6)]) == 0
    assert hub.repos["dataset", "lab/set"].private


def test_push_to_hub_keeps_the_card_and_names_no_local_path(hub, pipe, tmp_path):
    verifier = ForeheadVerifier.from_pretrained("verifier-small")
    pipe.push_to_hub("lab/edge2fc-small")
    verifier.save_pretrained(tmp_path / "verifier", push_to_hub=True, repo_id="lab/verifier-small", private=False)
    for name, private in (("edge2fc-small", True), ("verifier-small", False)):
        repo = hub.repos["model", f"lab/{name}"]
        assert (repo.private, repo.files["README.md"]) == (private, (BUNDLED / name / "README.md").read_bytes())
        assert not any(str(BUNDLED).encode() in content for content in repo.files.values())
    assert ForeheadVerifier.from_pretrained("lab/verifier-small").config.threshold == verifier.config.threshold
    with pytest.raises(ValueError, match="exists and is public"):
        verifier.push_to_hub("lab/verifier-small")
    with pytest.raises(FileExistsError, match="another kind"):
        verifier.push_to_hub("lab/edge2fc-small")
    pipe.skin.push_to_hub("lab/skin")
    assert hub.repos["model", "lab/skin"].private


def test_the_entry_files_load_through_diffusers(pipe):
    entry = Path(__file__).parents[2] / "pipelines" / "edge2fc.py"
    loaded = DiffusionPipeline.from_pretrained(
        BUNDLED / "edge2fc-small", custom_pipeline=str(entry), trust_remote_code=True
    )
    prompts = CreasePromptPipeline()(1, 2)
    assert loaded(prompts).images == pipe(prompts).images


def test_real_people_stay_unless_allowed(hub, photos, tmp_path):
    prepared, audited = prepare(photos, tmp_path / "prepared"), generate(tmp_path / "audited", 1, 1)
    (audited / "audit.json").write_text(json.dumps({"audit": {"private": {"copied_rows": [0]}}}))
    for folder, message in ((photos, "no finished model or set"), (prepared, "real people"), (audited, "by its audit")):
        with pytest.raises(SystemExit, match=message):
            main(["publish", str(folder), "lab/set"])
    assert not hub.requests

    main(["publish", str(prepared), "lab/set", "--allow-real-photos"])
    with pytest.raises(FileExistsError, match="another kind"):
        publish(generate(tmp_path / "synthetic", 1, 1), "lab/set")
    train_verifier.main(f"--dataset_name lab/set --output_dir {tmp_path / 'v'} --max_train_steps 1 --no-cohort".split())
    assert "33 photos of 11 real people" in (tmp_path / "v" / "README.md").read_text(encoding="utf-8")


def test_only_a_sets_own_files_go_and_a_new_set_replaces_the_old(hub, photos, tmp_path):
    for seed in (0, 1):
        out = generate(tmp_path / str(seed), 1, 1, seed)
        shutil.copy(photos / "p100-0" / "0.png", out / "my-photo.png")
        publish(out, "lab/set")
        assert load_foreheads("lab/set")["identity"][:] == load_foreheads(out)["identity"][:]
        assert len(hub.repos["dataset", "lab/set"].files) == 5


def test_sets_that_datasets_pushed_are_read(photos, tmp_path):
    rows = load_foreheads(photos).select_columns(["image", "identity"])
    rows.rename_column("identity", "label").class_encode_column("label").to_parquet(
        tmp_path / "data" / "train-0.parquet"
    )
    assert load_foreheads(tmp_path)["identity"][:] == rows["identity"][:]
    datasets.Dataset.from_dict({"text": ["a"]}).to_parquet(tmp_path / "data" / "train-0.parquet")
    with pytest.raises(ValueError, match="needs an `image` column"):
        load_foreheads(tmp_path)


@pytest.mark.parametrize(("stage", "status"), [("/api/", 401), ("/preupload", 429), ("/blobs", 500), ("/commit", 500)])
def test_a_failed_upload_leaves_the_last_good_state_and_can_be_run_again(hub, tmp_path, stage, status):
    publish(generate(tmp_path / "old", 1, 1), "lab/set")
    repo, new = hub.repos["dataset", "lab/set"], generate(tmp_path / "new", 1, 1, seed=1)
    before, hub.failures = dict(repo.files), {stage: status}
    with pytest.raises(SystemExit, match=f"error: the Hub answered {status} for lab/set"):
        main(["publish", str(new), "lab/set"])
    assert repo.files == before
    hub.failures, hub.requests = {}, []
    publish(new, "lab/set")
    assert repo.files["README.md"] == (new / "README.md").read_bytes()
    assert any("/blobs" in path for path in hub.requests) == (stage != "/commit")


@pytest.mark.parametrize("status", [401, 429, 500])
def test_a_refusing_hub_stops_commands_before_they_write(hub, photos, tmp_path, status):
    hub.failures = {"/": status}
    with pytest.raises(SystemExit, match=f"no model 'lab/generator'.*answered {status}"):
        main(["generate", str(tmp_path / "out"), "--model", "lab/generator"])
    with pytest.raises(SystemExit, match=f"the Hub answered {status}"):
        train_bbdm.main(f"--train_data_dir {photos} --output_dir {tmp_path / 'out'} {TINY} --push_to_hub".split())
    assert not (tmp_path / "out").exists()


def test_truncated_weights_are_named(tmp_path):
    model = shutil.copytree(BUNDLED / "edge2fc-small", tmp_path / "model")
    weights = model / "unet" / "diffusion_pytorch_model.safetensors"
    weights.write_bytes(weights.read_bytes()[:100_000])
    for command in (["generate", tmp_path / "out", "--model", model], ["publish", model, "lab/model"]):
        with pytest.raises(SystemExit, match=r"unet.diffusion_pytorch_model.safetensors is cut short"):
            main([*map(str, command)])


@pytest.mark.parametrize("file", ["edge2fc-small/unet", "edge2fc-small/skin", "verifier-small"])
def test_zeros_in_the_middle_of_weights_are_noticed(tmp_path, file):
    name = file.partition("/")[0]
    kind = ForeheadVerifier if "verifier" in name else Edge2FCPipeline
    kind.from_pretrained(name).save_pretrained(tmp_path / name)
    weights = tmp_path / file / "diffusion_pytorch_model.safetensors"
    content = bytearray(weights.read_bytes())
    content[-2000:-1000] = bytes(1000)
    weights.write_bytes(content)
    with pytest.raises(ValueError, match=f"{weights} is damaged"):
        kind.from_pretrained(tmp_path / name)


def test_every_component_is_pushed_in_private(hub, pipe, tmp_path):
    parts = pipe.components | {"paper": paper_unet((32, 32))}
    parts["ddpm"] = DiffEdgesPipeline.from_pretrained("diffedges-small").scheduler
    for name, part in parts.items():
        part.push_to_hub(f"lab/pushed-{name}")
        part.save_pretrained(tmp_path / name, push_to_hub=True, repo_id=f"lab/saved-{name}")
    assert [(repo.private, bool(repo.files)) for repo in hub.repos.values()] == [(True, True)] * 2 * len(parts)


def test_a_push_goes_to_its_revision_and_leaves_no_older_weights(hub):
    verifier = ForeheadVerifier.from_pretrained("verifier-small")
    verifier.push_to_hub("lab/v", max_shard_size="100KB")
    repo = hub.repos["model", "lab/v"]
    sharded, weight = dict(repo.files), next(verifier.parameters())
    assert sum(name.endswith(".safetensors") for name in sharded) > 1
    weight.data += 1
    verifier.push_to_hub("lab/v", revision="v2")
    assert repo.files == sharded != repo.branches["v2"].files
    verifier.push_to_hub("lab/v")
    assert torch.equal(next(ForeheadVerifier.from_pretrained("lab/v").parameters()), weight)


def test_a_large_set_keeps_to_the_hubs_limits(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("fc_diffusers.synthesis.generate.IMAGES_PER_SHARD", 1)
    monkeypatch.setattr("fc_diffusers.data.publishing._SHARDS_PER_FOLDER", 4)
    monkeypatch.setattr("fc_diffusers.hub.upload._FILES_PER_COMMIT", 6)
    hub.most_in_a_commit = 6
    for seed in (0, 1):
        out = generate(tmp_path / str(seed), 10, 1, seed)
        publish(out, "lab/set")
        files = hub.repos["dataset", "lab/set"].files
        shards = [name for name in files if name.startswith("data/")]
        assert sorted(Counter(name.rpartition("/")[0] for name in shards).values()) == [2, 4, 4]
        assert all(name.encode() in files["README.md"] for name in shards)
        assert load_foreheads("lab/set")["identity"][:] == load_foreheads(out)["identity"][:]


def test_a_finding_lasts_and_a_generator_of_few_people_needs_a_clean_audit(hub, photos, other_photos, tmp_path):
    def audit(real, training=()):
        results = evaluate_set(out, real, training, network=str(tmp_path / "features"), max_identities=2)
        return results["audit"]["private"]["copied_rows"]

    ResNetModel(ResNetConfig(depths=[1], hidden_sizes=[8])).save_pretrained(tmp_path / "features")
    train_generator(tmp_path / "model", other_photos, pretrained="edge2fc-small", max_train_steps=0)
    out = generate(tmp_path / "set", 41, 1, model=tmp_path / "model")
    for _ in range(2):
        with pytest.raises(ValueError, match="learned from only 6 people"):
            publish(out, "lab/set")
        audit(photos)
    assert audit(photos, other_photos) == []
    publish(out, "lab/set")

    leaked = shutil.copytree(other_photos, tmp_path / "leaked")
    load_foreheads(out)[5]["image"].save(leaked / "p101-0" / "9.png")
    assert 5 in audit(photos, leaked)
    assert 5 in audit(photos, other_photos)
    with pytest.raises(ValueError, match="by its audit"):
        publish(out, "lab/set")
