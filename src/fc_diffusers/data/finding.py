"""Finding the photos in a user's folder, and saying what else it holds."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from fc_diffusers.imaging import photos  # noqa: F401  (registers HEIF)
from fc_diffusers.runtime.folders import MANIFEST_NAME, read_manifest

_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
PHOTO_SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
VIDEO_SUFFIXES = {".3gp", ".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}
RAW_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".jxl", ".nef", ".orf", ".raf", ".raw", ".rw2"}
UNREAD_SUFFIXES = VIDEO_SUFFIXES | RAW_SUFFIXES
UNREAD_ADVICE = (
    "videos and raw files are not read, so take frames with `fc-diffusers crop`, or save stills as JPEG or PNG"
)
MOST_PHOTOS = 500_000
CROPPED, PREVIEW_NAME = "folder of crops", "preview.png"
logger = logging.getLogger(__name__)


def find_photos(folder: Path) -> list[Path]:
    """Photos at any depth, relative to `folder`, with 2 before 10.

    Hidden and system files are passed over, and so are folders that this package wrote.
    """
    every = _find(folder)
    found, unread = (
        [path for path in every if path.suffix.lower() in each] for each in (PHOTO_SUFFIXES, UNREAD_SUFFIXES)
    )
    if not found:
        advice = f": {UNREAD_ADVICE}" if unread else " (JPEG, PNG, HEIC, TIFF, BMP or WebP)"
        if ours := sorted(folder.glob(f"*/{MANIFEST_NAME}")):
            advice = f" but those in folders that fc-diffusers wrote: name one of them, such as {ours[0].parent}"
        raise ValueError(f"{folder} holds no photos{advice}")
    if unread:
        if lost := {path.parts[0] for path in unread if len(path.parts) > 1} - {path.parts[0] for path in found}:
            raise ValueError(
                f"{', '.join(str(folder / name) for name in sorted(lost)[:5])} would be left out, having no photos: "
                f"{UNREAD_ADVICE}, or move the folder away"
            )
        logger.warning("notice: passing over %s (%d such files): %s", folder / min(unread), len(unread), UNREAD_ADVICE)
    return found


def find_recordings(folder: Path) -> list[Path]:
    """As `find_photos`, with videos and raw files too."""
    if not (found := _find(folder)):
        raise ValueError(f"{folder} holds no photos or videos")
    return found


def _find(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist")
    manifest, found, suffixes = read_manifest(folder) or {}, [], PHOTO_SUFFIXES | UNREAD_SUFFIXES
    is_cropped = manifest.get("kind") == CROPPED
    if is_cropped and manifest.get("unfinished"):
        raise ValueError(f"{folder} is only partly cropped: run the command that began it again")
    for path in _walk(folder):
        if path.suffix.lower() in suffixes and not (is_cropped and path == folder / PREVIEW_NAME):
            found.append(path.relative_to(folder))
        if len(found) > MOST_PHOTOS:
            raise ValueError(f"{folder} holds more than {MOST_PHOTOS:,} photos, which is the limit: name part of it")
    return sorted(found, key=lambda path: [_natural_key(part) for part in path.parts])


def as_text(path: Path | str) -> str:
    """A name as text that can be stored. Bytes that are not UTF-8 are spelled out, so that names stay distinct."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _walk(folder: Path) -> Iterator[Path]:
    # Unlike `rglob`, this follows linked folders, which is how people assemble splits.
    for path in folder.iterdir():
        if path.name.startswith((".", "__MACOSX", "@eaDir", "$RECYCLE")):
            continue
        if not path.is_dir():
            yield path
        elif (path / MANIFEST_NAME).is_file():
            logger.warning("notice: passing over %s, which fc-diffusers wrote", path)
        else:
            yield from _walk(path)


def _natural_key(name: str) -> tuple[list[str | int], str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name
