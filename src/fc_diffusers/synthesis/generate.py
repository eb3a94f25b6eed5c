"""Identities to prompts to images to shards."""

import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image
from tqdm import tqdm

from fc_diffusers.checks import require_at_least
from fc_diffusers.creases.identity import Identity
from fc_diffusers.data.sets import GENERATED, SHEET_NAME, is_finished, write_set
from fc_diffusers.data.sheets import contact_sheet, save_png
from fc_diffusers.synthesis.plan import make_plan

# Part of the stored format: resuming finds a shard's images by it.
IMAGES_PER_SHARD = 1024
_SHEET_PEOPLE, _SHEET_MATES = 12, 5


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
    capture: Mapping[str, float] | None = None,
    batch_size: int | None = None,
    device: str | None = None,
) -> Path:
    """Write a set of synthetic identities to `out`, or finish one that was begun there with the same settings.

    The arguments are the options of `fc-diffusers generate`, and `identities` may also be your own, stored or
    edited. A folder that holds anything else is refused.
    """
    out = Path(out).expanduser()
    if batch_size is not None:
        require_at_least(1, batch_size=batch_size)
    plan = make_plan(
        identities, images_per_identity, seed, preset, variation, model, steps, source_model, photos, capture
    )
    fingerprint = plan.fingerprint()
    if is_finished(out, GENERATED, fingerprint):
        return out

    from fc_diffusers.synthesis.renderer import Renderer  # torch takes seconds to import, so refusals come first

    renderer = Renderer(plan, device)
    with write_set(out, GENERATED, fingerprint) as writer:
        sizes = {
            index: min(IMAGES_PER_SHARD, plan.images - index * IMAGES_PER_SHARD)
            for index in range(math.ceil(plan.images / IMAGES_PER_SHARD))
            if index not in writer.shards
        }
        jobs = (job for number, job in enumerate(plan.jobs()) if number // IMAGES_PER_SHARD in sizes)
        done = plan.images - sum(sizes.values())
        with tqdm(renderer.render(jobs, batch_size), "Generating", plan.images, initial=done, unit="image") as progress:
            rows = iter(progress)
            for index, size in sizes.items():
                writer.write(index, list(islice(rows, size)))
            next(rows, None)  # ends the workers
        save_png(sheet_of([writer.shards[0], writer.shards[max(writer.shards)]]), out / SHEET_NAME)
        writer.finish("generated_set", plan=plan, sheet=SHEET_NAME)
    return out


def sheet_of(shards: Sequence[Path], people: int = _SHEET_PEOPLE) -> Image.Image:
    """A row a person, prompt first. The people are spread evenly from the darkest in these shards to the lightest."""
    rows: dict[str, list[Image.Image]] = {}
    for shard in dict.fromkeys(shards):
        table = pq.read_table(
            shard, columns=["identity", "sample", "prompt", "image"], filters=[("sample", "<", _SHEET_MATES)]
        )
        for row in table.to_pylist():
            if row["sample"] == 0:
                rows[row["identity"]] = [Image.open(BytesIO(row["prompt"]["bytes"]))]
            if row["identity"] in rows:
                rows[row["identity"]].append(Image.open(BytesIO(row["image"]["bytes"])))
    by_tone = sorted(rows.values(), key=lambda row: np.asarray(row[1]).mean())
    places = np.linspace(0, len(by_tone) - 1, min(people, len(by_tone))).round().astype(int)
    return contact_sheet([by_tone[place] for place in places])
