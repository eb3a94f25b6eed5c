"""Identities to prompts to images to shards."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from PIL import Image
from tqdm import tqdm

from fc_diffusers.creases.identity import Identity
from fc_diffusers.data.sets import (
    GENERATED,
    SHEET_NAME,
    finish_set,
    is_finished,
    write_set,
    write_shard,
    written_shards,
)
from fc_diffusers.defaults import EDGE2FC_MODEL, LINES_MODEL
from fc_diffusers.hub.checkpoints import BUNDLED, weights_hash
from fc_diffusers.hub.provenance import PROVENANCE_NAME
from fc_diffusers.imaging.sheets import contact_sheet, save_png
from fc_diffusers.models.amounts import UNRECORDED_AMOUNTS
from fc_diffusers.runtime.checks import require_at_least
from fc_diffusers.runtime.folders import read_manifest, write_atomically
from fc_diffusers.runtime.memory import keep_freed_memory
from fc_diffusers.synthesis.plan import Plan
from fc_diffusers.synthesis.request import Request

# Part of the stored format: resuming finds a shard's images by it.
IMAGES_PER_SHARD = 1024
_SHEET_PEOPLE, _SHEET_MATES = 12, 5
# Default generators that are no longer bundled: their hashes, and commits that hold them.
_RETIRED_DEFAULTS = {"1d92fddf14b24514": "4cb3cac"}
logger = logging.getLogger(__name__)


def generate(
    out: str | Path,
    identities: int | Sequence[Identity] | None = None,
    images_per_identity: int | None = None,
    seed: int = 0,
    preset: str = "default",
    variation: str | None = None,
    model: str | Path | None = None,
    steps: int | None = None,
    source_model: str | Path | None = None,
    photos: str | Path | None = None,
    capture: float | Mapping[str, float] | None = None,
    skin_tone: Any = None,
    batch_size: int | None = None,
    device: str | None = None,
    distributed: bool = False,
    processes: int | None = None,
    compile: bool = False,
    brow_raise: float | Sequence[float] | None = None,
    light: Any = None,
) -> Path:
    """Write a set of synthetic identities to `out`, or finish one that was begun there with the same settings.

    The arguments are the options of `fc-diffusers generate`, and `identities` may also be your own, stored or
    edited. A folder that holds anything else is refused. With `distributed`, every process of a torchrun or
    accelerate launch must make this call, and each writes its share of the shards.
    """
    out = Path(out).expanduser()
    counts = {"batch_size": batch_size, "processes": processes}
    require_at_least(1, **{name: count for name, count in counts.items() if count is not None})
    model = model_as_begun(model, out)
    looks = variation, model, steps, source_model, photos, capture, skin_tone, brow_raise, light
    request = Request(identities, images_per_identity, seed, preset, *looks)
    plan, fingerprint = _as_begun(request.plan(), out)
    if is_finished(out, GENERATED, fingerprint):
        logger.warning("notice: %s was finished already, and is unchanged", out)
        return out

    # torch takes seconds to import, so refusals come first.
    from fc_diffusers.runtime.ranks import patient_barrier, ranks
    from fc_diffusers.synthesis.renderer import Renderer
    from fc_diffusers.synthesis.workers import render_rows

    keep_freed_memory()
    state = ranks() if distributed else None
    rank, rank_count = (state.process_index, state.num_processes) if state else (0, 1)
    meet = patient_barrier() if state else lambda: None
    renderer = Renderer(plan, device or (state and str(state.device)), compile)
    with write_set(out, GENERATED, fingerprint) if rank == 0 else nullcontext():
        meet()
        own = range(rank, math.ceil(plan.images / IMAGES_PER_SHARD), rank_count)
        sizes = {index: min(IMAGES_PER_SHARD, plan.images - index * IMAGES_PER_SHARD) for index in own}
        total = sum(sizes.values())
        for index in written_shards(out):
            sizes.pop(index, None)
        numbers = (index * IMAGES_PER_SHARD + place for index, size in sizes.items() for place in range(size))
        options = {"initial": total - sum(sizes.values()), "unit": "image", "disable": rank > 0}
        rendered = render_rows(renderer, numbers, batch_size, processes)
        with closing(rendered), tqdm(rendered, "Generating", total, **options) as progress:
            rows = iter(progress)
            for index, size in sizes.items():
                write_shard(out, index, list(islice(rows, size)))
            next(rows, None)  # completes the progress bar
        meet()
        if rank == 0:
            shards = written_shards(out)
            save_png(sheet_of([shards[0], shards[max(shards)]]), out / SHEET_NAME)
            write_atomically(out / PROVENANCE_NAME, plan.provenance.to_json())
            finish_set(out, GENERATED, fingerprint, "generated_set", plan=plan, sheet=SHEET_NAME)
    return out


def model_as_begun(model: str | Path | None, out: Path) -> str | Path | None:
    """Work that the default generator began is finished by those same weights, whatever they are now called."""
    begun = (read_manifest(out) or {}).get("settings", {}).get("model")
    if not begun or model not in (None, EDGE2FC_MODEL):
        return model
    if begun in _RETIRED_DEFAULTS:
        raise ValueError(
            f"{out} was begun with an earlier {EDGE2FC_MODEL}, and is unchanged. To go on with that one, run "
            f"`git worktree add ../earlier {_RETIRED_DEFAULTS[begun]}` in a clone of fc-diffusers, and give "
            f"--model ../earlier/src/fc_diffusers/checkpoints/{EDGE2FC_MODEL}"
        )
    if begun == weights_hash(BUNDLED / LINES_MODEL):
        logger.warning("notice: %s was begun with the generator that is now called %s, and keeps it", out, LINES_MODEL)
        return LINES_MODEL
    return model


def _as_begun(plan: Plan, out: Path) -> tuple[Plan, dict[str, Any]]:
    """The plan and its fingerprint. A set that was begun before a setting existed keeps its own look and names."""
    settings = (read_manifest(out) or {}).get("settings", {})
    has_ground_truth = not settings or bool(settings.get("ground_truth"))
    plan = replace(plan, names_by_index=bool(settings) and "names" not in settings, has_ground_truth=has_ground_truth)
    fingerprint, stored = plan.fingerprint(), settings.get("capture")
    if plan.capture is None or stored is None:
        return plan, fingerprint
    missing = {name: amount for name, amount in UNRECORDED_AMOUNTS.items() if name not in stored}
    # An amount that the caller changed stays in the fingerprint, and so is refused.
    fingerprint["capture"] = {name: x for name, x in fingerprint["capture"].items() if name not in missing or x != 1}
    return replace(plan, capture=replace(plan.capture, **missing)), fingerprint


def sheet_of(shards: Sequence[Path], people: int = _SHEET_PEOPLE) -> Image.Image:
    """A row a person, prompt first. The people are spread evenly from the darkest in these shards to the lightest."""
    rows: dict[str, list[Image.Image]] = {}
    for shard in dict.fromkeys(shards):
        with shard.open("rb") as file:
            table = pq.read_table(
                file, columns=["identity", "sample", "prompt", "image"], filters=[("sample", "<", _SHEET_MATES)]
            )
        for row in table.to_pylist():
            if row["sample"] == 0:
                rows[row["identity"]] = [Image.open(BytesIO(row["prompt"]["bytes"]))]
            if row["identity"] in rows:
                rows[row["identity"]].append(Image.open(BytesIO(row["image"]["bytes"])))
    by_tone = sorted(rows.values(), key=lambda row: np.asarray(row[1]).mean())
    places = np.linspace(0, len(by_tone) - 1, min(people, len(by_tone))).round().astype(int)
    return contact_sheet([by_tone[place] for place in places])
