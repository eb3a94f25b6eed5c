"""Noticing photos in a folder that a user would want to look at."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fc_diffusers.imaging.photos import read_photo
from fc_diffusers.imaging.quality import CROP_ASPECT, judge_photo


class Glance(NamedTuple):
    digest: bytes
    aspect: float
    fault: str
    transparent: bool


def glance_at(file: Path) -> Glance:
    pixels = np.asarray(read_photo(file))
    with Image.open(file) as original:
        transparent = original.has_transparency_data and np.asarray(original.convert("RGBA"))[..., 3].min() < 255
    aspect = pixels.shape[1] / pixels.shape[0]
    return Glance(hashlib.sha256(pixels.data).digest(), aspect, judge_photo(pixels).fault, bool(transparent))


def flag_photos(glances: Sequence[Glance], names: Sequence[str], takes_faces: bool = False) -> list[str]:
    """For each photo, why it deserves a look, or empty text."""
    usual, firsts, flags = float(np.median([each.aspect for each in glances])), dict[bytes, str](), []
    for glance, name in zip(glances, names, strict=True):
        first = firsts.setdefault(glance.digest, name)
        if first != name:
            flags.append(f"duplicate of {first}")
        elif glance.transparent:
            flags.append("partly transparent: what lies under it is read")
        elif takes_faces:
            flags.append("")
        elif glance.fault:
            flags.append(glance.fault.partition(":")[0])
        elif glance.aspect < CROP_ASPECT or not 2 / 3 < glance.aspect / usual < 3 / 2:
            flags.append(f"{glance.aspect:.1f} times as wide as high: not a forehead crop?")
        else:
            flags.append("")
    return flags
