import errno
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from datasets import load_dataset
from filelock import FileLock

from fc_diffusers import CreasePromptPipeline, Edge2FCPipeline, Identity, generate, load_foreheads
from fc_diffusers.cli.main import main
from fc_diffusers.creases.tones import MONK_SCALE
from fc_diffusers.data.people import People
from fc_diffusers.synthesis import generate as generate_module
from fc_diffusers.synthesis.request import Request
from fc_diffusers.synthesis.workers import count_processes, fitting_batch

FIRST_RELEASE_SET = Path(__file__).parents[1] / "released" / "0.1.0" / "set"


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(generate_module, "IMAGES_PER_SHARD", 8)


def test_a_set_holds_what_the_pipelines_make(tmp_path, pipe, small_shards, largest_difference):
    rows = load_dataset(str(generate(tmp_path, 4, 5, seed=3, variation="vpd")), split="train")
    prompts = CreasePromptPipeline()(4, 5, "vpd", seed=3)
    assert largest_difference(rows["image"], pipe(prompts).images) <= 2
    assert largest_difference(rows["prompt"], prompts.images) == 0
    assert rows["sample"][:] == [0, 1, 2, 3, 4] * 4
    assert rows["variation"][:] == [prompt.variation for prompt in prompts]
    assert [Identity.from_dict(json.loads(text)) for text in rows["curves"]] == [p.identity for p in prompts]
    assert len(set(rows["identity"])) == 4
    assert (tmp_path / "contact_sheet.png").exists()
    assert str(tmp_path) not in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("preset", ["default", "diffedges-vpd"])
def test_size_and_batching_change_no_image(tmp_path, preset, largest_difference):
    few = load_foreheads(generate(tmp_path / "few", 2, 2, preset=preset, batch_size=1))
    many = load_foreheads(generate(tmp_path / "many", 5, 3, preset=preset)).select([0, 1, 3, 4])
    assert few["identity"][:] == many["identity"][:]
    assert largest_difference(few["image"], many["image"]) <= 2


@pytest.mark.parametrize(
    ("preset", "images", "distinct_prompts"),
    [
        ("bspline-fc", 20, 2),
        ("bspline-cpd", 20, 20),
        ("bspline-vpd", 28, 28),
        ("diffedges-fc", 20, 2),
        ("merged-vpd", 24, 24),
    ],
)
def test_the_papers_presets_have_its_mates(tmp_path, preset, images, distinct_prompts):
    rows = load_foreheads(generate(tmp_path, 2, preset=preset))
    assert len({image.tobytes() for image in rows["image"]}) == len(rows) == images
    # Brightening a binary map changes nothing.
    assert distinct_prompts - 1 <= len({image.tobytes() for image in rows["prompt"]}) <= distinct_prompts
    if preset == "merged-vpd":
        assert [name.split("-")[0] for name in rows["identity"]] == ["grid"] * 14 + ["diffedges"] * 10


def test_a_finished_set_is_left_alone_and_a_damaged_one_is_mended(tmp_path, small_shards, snapshot):
    before = snapshot(generate(tmp_path, 5, 4))
    card = tmp_path / "README.md"
    card.write_bytes(before["README.md"].replace(b"---\n", b"---\nlanguage: en\n", 1) + b"\nCite us.\n")
    edited = card.read_bytes()
    times = [path.stat().st_mtime_ns for path in (tmp_path, *sorted(tmp_path.rglob("*")))]
    generate(tmp_path, 5, 4)
    assert [path.stat().st_mtime_ns for path in (tmp_path, *sorted(tmp_path.rglob("*")))] == times

    shard = sorted((tmp_path / "data").iterdir())[1]
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(ValueError, match=shard.name):
        load_foreheads(tmp_path)
    mended = snapshot(generate(tmp_path, 5, 4, batch_size=8))
    assert len(mended) == len(before)
    assert re.sub(rb"-\w{16}\.", b"", mended["README.md"]) == re.sub(rb"-\w{16}\.", b"", edited)
    assert len(load_foreheads(tmp_path)) == 20


def test_a_killed_run_resumes_on_one_process_or_two_to_the_same_bytes(tmp_path, snapshot):
    tiny = FIRST_RELEASE_SET.with_name("generator")
    out, arguments = tmp_path / "killed", ["--identities", "210", "--model", tiny, "--steps", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "fc_diffusers", "generate", out, *arguments, "--processes=2"]
    ) as process:
        while process.poll() is None and not list(out.glob("data/train-*")):
            time.sleep(0.01)
        workers = [child for child in psutil.Process(process.pid).children() if "--pipe" in child.cmdline()]
        process.kill()
    assert len(workers) == 2
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 10)[1])
    with pytest.raises(ValueError, match="unfinished"):
        load_foreheads(out)
    with pytest.raises(FileNotFoundError, match="unfinished"):
        load_dataset(str(out))

    shared = shutil.copytree(out, tmp_path / "shared")
    next(shared.glob("data/train-00000*")).write_bytes(b"")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2", "--master_addr", "127.0.0.1"]
    subprocess.run(
        [*launch, "--master_port", "29517", "-m", "fc_diffusers", "generate", shared, *arguments], check=True
    )
    assert snapshot(generate(out, 210, model=tiny, steps=1)) == snapshot(shared)


@pytest.mark.parametrize("preset", ["default", "merged-vpd"])
def test_processes_write_what_one_does(tmp_path, small_shards, snapshot, preset):
    sets = (generate(tmp_path / str(count), 4, 5, preset=preset, processes=count) for count in (1, 2))
    assert snapshot(next(sets)) == snapshot(next(sets))


@pytest.mark.parametrize("preset", ["default", "merged-vpd"])
def test_any_images_of_a_plan_can_be_drawn_without_the_others(preset):
    plan = Request(9, 3, 4, preset, skin_tone=["#6b4430", "#e0b090"]).plan()
    every, some = list(plan.jobs(range(27))), [4, 5, 13, 16, 26]
    assert list(plan.jobs(some)) == [every[number] for number in some]
    assert len({(plan.identity_name(job), job.sample) for job in every}) == 27


def test_a_gpu_gets_as_many_processes_and_images_as_fit():
    assert [count_processes(images, 16, 80 << 30) for images in (2470, 100_000, 10**7)] == [1, 5, 15]
    assert [count_processes(10**7, 16, free) for free in (0, 8 << 30)] == [1, 2]
    assert [fitting_batch(8 << 30, size << 20, 4) for size in (1, 64, 4096)] == [256, 16, 1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("options", [{}, {"processes": 2}, {"compile": True}])
def test_a_gpu_writes_what_the_cpu_does(tmp_path, largest_difference, options):
    cpu, gpu = generate(tmp_path / "cpu", 4, device="cpu"), generate(tmp_path / "gpu", 4, device="cuda", **options)
    assert largest_difference(load_foreheads(cpu)["image"], load_foreheads(gpu)["image"]) <= 2


def test_a_set_of_the_first_release_opens_and_is_mended_as_it_was(tmp_path, largest_difference):
    out = shutil.copytree(FIRST_RELEASE_SET, tmp_path / "set")
    stored = load_foreheads(generate(out, 1, 3))["image"][:]
    next(out.glob("data/train-*")).unlink()
    assert largest_difference(load_foreheads(generate(out, 1, 3))["image"], stored) <= 2
    assert largest_difference(load_foreheads(generate(tmp_path / "new", 1, 3))["image"], stored) > 5
    with pytest.raises(FileExistsError, match="capture is"):
        generate(out, 1, 3, capture={"lines": 0.5})


def test_a_set_can_hold_the_callers_own_identities(tmp_path, pipe, largest_difference):
    people = [replace(each, tone=(90, 60, 45)) for each in CreasePromptPipeline()(2, seed=8).identities]
    rows = load_foreheads(generate(tmp_path, people, 2))
    assert largest_difference(rows["image"], pipe(CreasePromptPipeline()(1, 2, identities=people)).images) <= 2
    assert len(set(rows["identity"])) == 2
    with pytest.raises(FileExistsError, match="given is"):
        generate(tmp_path, people[::-1], 2)


def test_one_person_has_one_name_and_two_people_have_two(tmp_path, pipe):
    other = Edge2FCPipeline.from_pretrained("edge2fc-small")
    other.unet.head.weight.data *= 0.9
    other.save_pretrained(tmp_path / "other")
    pipe.save_pretrained(tmp_path / "saved again")
    usual, people = generate(tmp_path / "usual", 2, 1), CreasePromptPipeline()(2).identities
    for number, (options, count) in enumerate(
        [
            ({"skin_tone": "#6b4430"}, 4),
            ({"model": tmp_path / "other"}, 4),
            ({"identities": people}, 2),
            ({"model": tmp_path / "saved again", "capture": {"pose": 0.5}}, 2),
        ]
    ):
        changed = generate(tmp_path / str(number), **{"identities": 2, "images_per_identity": 2} | options)
        assert len(People.load([usual, changed]).roster) == count, options


def test_people_named_by_index_are_told_apart(tmp_path):
    old = shutil.copytree(FIRST_RELEASE_SET, tmp_path / "old")
    same, other_model = (
        generate(tmp_path / "same", 1, 1, model="edge2fc-lines"),
        shutil.copytree(old, tmp_path / "other"),
    )
    manifest = json.loads((old / "fc_diffusers.json").read_text())
    manifest["settings"]["model"] = "0" * 16
    (other_model / "fc_diffusers.json").write_text(json.dumps(manifest))
    assert [len(People.load([old, each]).roster) for each in (same, other_model)] == [1, 2]


def test_rows_hold_the_ground_truth_of_set_raises_and_lights(tmp_path, pipe, largest_difference):
    options = "--identities 10 --images-per-identity 2 --skin-tone monk --brow-raise 0.2 1 --light -1 0.5"
    main(["generate", str(tmp_path), *options.split()])
    rows = load_dataset(str(tmp_path), split="train")
    assert rows["tone"][::2] == rows["tone"][1::2] == [*MONK_SCALE]
    assert rows["brow_raise"][:] == pytest.approx([0.2, 1] * 10)
    assert [json.loads(text)["light"] for text in rows["capture"]] == [[-1, 0.5]] * 20
    made = pipe(CreasePromptPipeline()(10, 2), skin_tone="monk", brow_raise=[0.2, 1] * 10, light=(-1, 0.5))
    assert largest_difference(rows["image"], made.images) <= 2
    assert largest_difference(rows["crease_mask"], made.crease_masks) <= 1
    with pytest.raises(ValueError, match="edge2fc-lines has no relief"):
        generate(tmp_path / "lines", 1, model="edge2fc-lines", brow_raise=1)
    with pytest.raises(ValueError, match="2 images cannot show 3 values of --brow-raise"):
        generate(tmp_path / "few", 1, 2, brow_raise=[0, 0.5, 1])
    assert "`#f6ede4`, " in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("capture", [0, 0.5, False])
@pytest.mark.parametrize("model", ["edge2fc-small", "edge2fc-lines"])
def test_capture_means_what_it_does_to_the_pipeline(tmp_path, model, capture, largest_difference):
    prompts = CreasePromptPipeline.from_pretrained(model)(1, 2)
    expected = Edge2FCPipeline.from_pretrained(model)(prompts, capture=capture).images
    rows = load_foreheads(generate(tmp_path, 1, 2, model=model, capture=capture))
    assert largest_difference(rows["image"], expected) <= 2


def test_identities_take_given_tones_in_turn(tmp_path):
    rows = load_foreheads(generate(tmp_path, 3, 1, skin_tone=["#6b4430", (200, 160, 140)]))
    means = [np.mean(image, axis=(0, 1)) for image in rows["image"]]
    np.testing.assert_allclose(means, [(107, 68, 48), (200, 160, 140), (107, 68, 48)], atol=6)


def test_a_failed_write_names_its_file_and_loses_nothing(tmp_path, snapshot):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        with pytest.raises(OSError, match="train-00000"):
            generate(tmp_path / "full", 10, 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "full").rglob("*.part"))
    assert snapshot(generate(tmp_path / "full", 10, 4)) == snapshot(generate(tmp_path / "whole", 10, 4))


@pytest.mark.parametrize("writes", range(6))
def test_a_disk_that_fills_at_any_write_leaves_a_set_that_resumes(
    tmp_path, small_shards, monkeypatch, snapshot, writes
):
    allowed = iter(range(writes))

    def sync(descriptor):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match=f"No space left.*{tmp_path.name}"):
            generate(tmp_path / "full", 3, 2)
    assert snapshot(generate(tmp_path / "full", 3, 2)) == snapshot(generate(tmp_path / "whole", 3, 2))


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"identities": 3}, {"steps": 2}, {"capture": {"pose": 0}}, {"preset": "bspline-cpd"}, "weights"],
)
def test_a_different_set_is_refused(tmp_path, pipe, snapshot, change):
    options = {"identities": 2, "images_per_identity": 2}
    before = snapshot(generate(tmp_path / "set", **options))
    if change == "weights":
        pipe.save_pretrained(tmp_path / "model")
        weights = next((tmp_path / "model" / "unet").glob("*.safetensors"))
        weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
        weights.with_name("SHA256SUMS").unlink()
        change = {"model": tmp_path / "model"}
    with pytest.raises(FileExistsError, match="different generated set"):
        generate(tmp_path / "set", **options | change)
    assert snapshot(tmp_path / "set") == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / ".fc_diffusers.lock"), pytest.raises(FileExistsError, match="another run"):
        generate(tmp_path, 1, 1)


def test_a_new_set_of_an_old_name_never_returns_cached_rows(tmp_path):
    for seed, parent in enumerate(("a", "b", "a")):
        shutil.rmtree(tmp_path / parent, ignore_errors=True)
        rows = load_dataset(str(generate(tmp_path / parent / "set", 1, 1, seed)), split="train")
        assert json.loads(rows[0]["curves"])["seed"] == CreasePromptPipeline()(seed=seed).identities[0].seed
