"""Finding and decoding the photos in a user's folder."""

import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

register_heif_opener()

_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
PHOTO_SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
MIN_SIDE, MOST_PIXELS = 16, 80_000_000
# A folder's photos are held in memory.
MOST_PHOTOS = 500_000


def to_rgb(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # `convert` would clip 16 bits, not scale them
        image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    return image.convert("RGB")


def read_photo(file: Path) -> Image.Image:
    """Decode a whole photo, so that damage shows now, under the file's name."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(file) as image,
        ):
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it is {image.width}×{image.height}, and the limit is {MOST_PIXELS:,} pixels")
            photo = to_rgb(image)
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{file} is not an image, or is damaged") from error
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{file} does not exist") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{file} cannot be read as an image: {error}") from error
    if min(photo.size) < MIN_SIDE:
        raise ValueError(f"{file} is {photo.width}×{photo.height}; a photo needs {MIN_SIDE} pixels a side")
    return photo


def find_photos(folder: Path) -> list[Path]:
    """Photos at any depth, relative to `folder`, with 2 before 10. Hidden and system files are passed over."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    found = (path.relative_to(folder) for path in _walk(folder) if path.suffix.lower() in PHOTO_SUFFIXES)
    photos = list(islice(found, MOST_PHOTOS + 1))
    if len(photos) > MOST_PHOTOS:
        raise ValueError(f"{folder} holds more than {MOST_PHOTOS:,} photos, which is the limit: name part of it")
    if not photos:
        raise ValueError(f"{folder} holds no photos (JPEG, PNG, HEIC, TIFF, BMP or WebP)")
    return sorted(photos, key=lambda path: [_natural_key(part) for part in path.parts])


def _walk(folder: Path) -> Iterator[Path]:
    # Unlike `rglob`, this follows linked folders, which is how people assemble splits.
    for path in folder.iterdir():
        if not path.name.startswith((".", "__MACOSX", "@eaDir", "$RECYCLE")):
            yield from _walk(path) if path.is_dir() else [path]


def _natural_key(name: str) -> tuple[list[str | int], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name
