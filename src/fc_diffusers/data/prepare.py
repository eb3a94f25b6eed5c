"""Check a folder of photos, and store it with its edge maps."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from fc_diffusers.creases.edges import extract_crease_map, extract_edges, resize
from fc_diffusers.data.foreheads import content_hash, load_foreheads
from fc_diffusers.data.sets import PREPARED, is_finished, write_set
from fc_diffusers.data.shards import encode_png
from fc_diffusers.data.sheets import contact_sheet, save_png

PREVIEW_NAME = "preview.png"
_PHOTOS_PER_SHARD, _PREVIEWED = 256, 24


def prepare(photos: str | Path, out: str | Path) -> Path:
    """Write `load_foreheads(photos)` to `out` as a set with an `edges` column, and a preview of what was read."""
    photos, out = Path(photos).expanduser(), Path(out).expanduser()
    if out.resolve().is_relative_to(photos.resolve()):
        raise ValueError(f"{out} is inside {photos}, where its preview would be read as a photo: choose another folder")
    foreheads = load_foreheads(photos)
    fingerprint = {"photos": len(foreheads), "content": content_hash(foreheads)}
    if is_finished(out, PREPARED, fingerprint):
        return out
    with (
        write_set(out, PREPARED, fingerprint) as writer,
        tqdm(desc="Preparing", total=len(foreheads), unit="photo") as bar,
    ):
        for index, start in enumerate(range(0, len(foreheads), _PHOTOS_PER_SHARD)):
            rows = foreheads.data.slice(start, _PHOTOS_PER_SHARD).to_pylist()
            if index not in writer.shards:
                for number, row in enumerate(rows, start):
                    row |= {name: value["bytes"] for name, value in row.items() if isinstance(value, dict)}
                    row["edges"] = encode_png(extract_edges(np.asarray(foreheads[number]["image"])))
                writer.write(index, rows)
            bar.update(len(rows))

        shown = np.linspace(0, len(foreheads) - 1, min(_PREVIEWED, len(foreheads))).astype(int).tolist()
        tiles = []
        for pixels in (np.asarray(foreheads[number]["image"]) for number in shown):
            small = resize(pixels, 64, 192)
            tiles += [small, resize(extract_edges(pixels), 64, 192), extract_crease_map(small)]
        save_png(contact_sheet([tiles[start : start + 6] for start in range(0, len(tiles), 6)]), out / PREVIEW_NAME)
        writer.finish(
            "prepared_set", photos=len(foreheads), identities=len(set(foreheads["identity"])), sheet=PREVIEW_NAME
        )
    return out
