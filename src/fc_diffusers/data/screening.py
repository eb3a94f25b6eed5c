"""Noticing photos that a user would want to look at: duplicates, and what is not a forehead crop."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from fc_diffusers.creases.edges import LOG_OFFSET

_NARROWEST, _DARKEST = 1.4, 17
# In the middle of a forehead nothing is much darker than the skin around it. Eyes, brows and a mouth are.
_DARK_FEATURE, _MOST_FEATURES = 0.25, 0.02


class Glance(NamedTuple):
    digest: bytes
    aspect: float
    features: float
    brightness: float
    transparent: bool


def glance_at(photo: Image.Image, transparent: bool = False) -> Glance:
    small = np.asarray(photo.resize((48, 48), Image.Resampling.BOX).convert("L"))
    skin = cv2.medianBlur(small, 15)
    darkness = np.log((skin / 255 + LOG_OFFSET) / (small / 255 + LOG_OFFSET))[9:-9, 9:-9]
    digest = hashlib.sha256(photo.tobytes()).digest()
    return Glance(
        digest, photo.width / photo.height, float((darkness > _DARK_FEATURE).mean()), float(small.mean()), transparent
    )


def flag_photos(glances: Sequence[Glance], names: Sequence[str]) -> list[str]:
    """For each photo, why it deserves a look, or empty text."""
    usual, firsts, flags = float(np.median([each.aspect for each in glances])), dict[bytes, str](), []
    for glance, name in zip(glances, names, strict=True):
        first = firsts.setdefault(glance.digest, name)
        if first != name:
            flags.append(f"duplicate of {first}")
        elif glance.transparent:
            flags.append("partly transparent: what lies under it is read")
        elif glance.brightness < _DARKEST:
            flags.append("nearly black: 12 bits in a 16-bit file?")
        elif glance.features > _MOST_FEATURES:
            flags.append("dark features in the middle: a whole face, or hair?")
        elif glance.aspect < _NARROWEST or not 2 / 3 < glance.aspect / usual < 3 / 2:
            flags.append(f"{glance.aspect:.1f} times as wide as high: not a forehead crop?")
        else:
            flags.append("")
    return flags
