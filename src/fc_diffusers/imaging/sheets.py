"""Grids of images, for people to look at."""

import base64
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from fc_diffusers.runtime.folders import open_atomically

_GAP = 2
_NAMED_TILE, _NAME_HEIGHT, _PER_ROW = (288, 96), 16, 4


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


def named_sheet(photos: Sequence[tuple[str, Image.Image | np.ndarray]]) -> Image.Image:
    """Crops, unstretched, each under the end of its name."""
    tiles = []
    for name, photo in photos:
        picture = Image.fromarray(photo) if isinstance(photo, np.ndarray) else photo
        tile = ImageOps.expand(ImageOps.pad(picture.convert("RGB"), _NAMED_TILE), (0, _NAME_HEIGHT, 0, 0))
        tile.paste(text_tile([name[-44:]], "dimgray", (_NAMED_TILE[0], _NAME_HEIGHT)))
        tiles.append(tile)
    return contact_sheet([tiles[start : start + _PER_ROW] for start in range(0, len(tiles), _PER_ROW)])


def save_png(image: Image.Image, path: Path) -> None:
    with open_atomically(path) as file:
        image.save(file, "PNG")


def data_uri(picture: Any) -> str:
    """A PIL image or a matplotlib figure, for a web page to hold."""
    content = BytesIO()
    if isinstance(picture, Image.Image):
        picture.save(content, "PNG")
    else:
        picture.savefig(content, format="png")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def text_tile(lines: Sequence[str], colour: str, size: tuple[int, int] = (192, 64), font_size: int = 10) -> Image.Image:
    """White lines on a colour."""
    from matplotlib.font_manager import findfont  # slow to import; Pillow's own font has no accents

    tile = Image.new("RGB", size, colour)
    ImageDraw.Draw(tile).text((4, 2), "\n".join(lines), font=ImageFont.truetype(findfont("DejaVu Sans"), font_size))
    return tile
