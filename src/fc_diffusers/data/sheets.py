"""Grids of images, for people to look at."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from fc_diffusers.data.folders import open_atomically

_GAP = 2


def contact_sheet(rows: Sequence[Sequence[Image.Image | np.ndarray]]) -> Image.Image:
    """Rows may differ in length. Every image takes the size of the first."""
    tiles = [[Image.fromarray(tile) if isinstance(tile, np.ndarray) else tile for tile in row] for row in rows]
    width, height = size = tiles[0][0].size
    extent = (max(map(len, tiles)) * (width + _GAP) - _GAP, len(tiles) * (height + _GAP) - _GAP)
    sheet = Image.new("RGB", extent, "white")
    for down, row in enumerate(tiles):
        for across, tile in enumerate(row):
            sheet.paste(tile.convert("RGB").resize(size), (across * (width + _GAP), down * (height + _GAP)))
    return sheet


def save_png(image: Image.Image, path: Path) -> None:
    with open_atomically(path) as file:
        image.save(file, "PNG")
