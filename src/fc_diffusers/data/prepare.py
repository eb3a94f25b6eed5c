"""Check a folder of photos, and store it with its edge maps."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from textwrap import wrap
from typing import Any

import cv2
import datasets
import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from fc_diffusers.creases.edges import extract_crease_map, extract_edges
from fc_diffusers.data.finding import PREVIEW_NAME
from fc_diffusers.data.foreheads import load_foreheads
from fc_diffusers.data.photo_column import decode_cell, portable_bytes
from fc_diffusers.data.sets import (
    PREPARED,
    finish_set,
    is_finished,
    write_set,
    write_shard,
    written_shards,
)
from fc_diffusers.data.shards import encode_png
from fc_diffusers.imaging.pixels import resize
from fc_diffusers.imaging.sheets import contact_sheet, save_png, text_tile
from fc_diffusers.runtime.ordered import in_threads

_PHOTOS_PER_SHARD, _PREVIEWED = 256, 24
# Most real creases would be too faint to see.
_CREASE_GAIN = 4
_MOST_FLAGGED, _TILE = 100, (192, 64)
_HEADINGS = ("", "Photo", "Edge map", f"Crease map, {_CREASE_GAIN} times as bright")


def prepare(photos: str | Path, out: str | Path) -> Path:
    """Write `load_foreheads(photos)` to `out` as a set with an `edges` column, and a preview of what was read."""
    photos, out = Path(photos).expanduser(), Path(out).expanduser()
    if out.resolve().is_relative_to(photos.resolve()):
        raise ValueError(
            f"{out} is inside {photos}, where other tools would read its preview as a photo: choose another folder"
        )
    foreheads = load_foreheads(photos)
    counts = {"photos": len(foreheads), "identities": len(set(foreheads["identity"]))}
    fingerprint = counts | {"content": _content_hash(foreheads)}
    if is_finished(out, PREPARED, fingerprint):
        return out
    with (
        write_set(out, PREPARED, fingerprint),
        tqdm(desc="Preparing", total=len(foreheads), unit="photo") as bar,
    ):

        def counted(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
            for row in rows:
                yield row
                bar.update()

        written = written_shards(out)
        for index, start in enumerate(range(0, len(foreheads), _PHOTOS_PER_SHARD)):
            rows = foreheads.data.slice(start, _PHOTOS_PER_SHARD).to_pylist()
            if index in written:
                bar.update(len(rows))
            else:
                write_shard(out, index, counted(in_threads(_with_edges, rows)))

        save_png(_preview(foreheads), out / PREVIEW_NAME)
        finish_set(out, PREPARED, fingerprint, "prepared_set", sheet=PREVIEW_NAME, **counts)
    return out


def _with_edges(row: dict[str, Any]) -> dict[str, Any]:
    images = {name: portable_bytes(value) for name, value in row.items() if isinstance(value, dict)}
    return row | images | {"edges": encode_png(extract_edges(np.asarray(decode_cell(row["image"]))))}


def _content_hash(foreheads: datasets.Dataset) -> str:
    def content(row: dict[str, Any]) -> list[bytes]:
        image = portable_bytes(row.pop("image"))
        # Other images count by their bytes too, and not by where those are.
        row |= {
            name: {"bytes": portable_bytes(cell), "path": None} for name, cell in row.items() if isinstance(cell, dict)
        }
        return [image, repr(row).encode()]

    digest, rows = hashlib.sha256(), (row for batch in foreheads.data.to_batches(64) for row in batch.to_pylist())
    for part in chain.from_iterable(tqdm(in_threads(content, rows), "Hashing", len(foreheads), unit="photo", delay=2)):
        digest.update(part)
    return digest.hexdigest()[:16]


def _preview(foreheads: datasets.Dataset) -> Image.Image:
    """Flagged photos first, in red; then an even sample. Each is shown unstretched, with its maps and its name."""
    flags = foreheads["flag"][:] if "flag" in foreheads.column_names else []
    flagged = [number for number, flag in enumerate(flags) if flag][:_MOST_FLAGGED]
    sample = np.linspace(0, len(foreheads) - 1, _PREVIEWED).astype(int).tolist()
    tiles: list[Image.Image | np.ndarray] = [text_tile([title], "black") for title in 2 * _HEADINGS]
    for number in dict.fromkeys(flagged + sample):
        row = foreheads[number]
        lines = [row.get("file_name", "")[-32:], f"identity {row['identity']}"[:32], *wrap(row.get("flag", ""), 34)]
        label = text_tile(lines, "firebrick" if number in flagged else "dimgray")
        pixels = np.asarray(row["image"])
        maps = (
            resize(extract_edges(pixels), 64, 192),
            cv2.multiply(extract_crease_map(resize(pixels, 64, 192)), _CREASE_GAIN),
        )
        tiles += [label, ImageOps.pad(row["image"], _TILE), *maps]
    return contact_sheet([tiles[start : start + 8] for start in range(0, len(tiles), 8)])
