"""From a user's photo, of a forehead or of a whole face, to the skin that a verdict can rest on."""

from functools import cache
from typing import NamedTuple

import numpy as np

from fc_diffusers.imaging.borders import trim_borders
from fc_diffusers.imaging.faces.cropping import NoForehead, face_crop
from fc_diffusers.imaging.faces.networks import FaceNetworks, MissingFaceModels, load_networks, named_folder
from fc_diffusers.imaging.photos import Photo, as_pixels
from fc_diffusers.imaging.quality import judge_photo

# No camera's frame is this many times as wide as high.
_WIDER_THAN_FRAMES = 2.4


class Flaws(NamedTuple):
    """See `Quality`."""

    is_poor: bool
    is_noisy: bool
    had_border: bool


class Inspected(NamedTuple):
    skin: np.ndarray
    flaws: Flaws
    was_face: bool


@cache
def _networks_or_why_not(folder: str | None) -> FaceNetworks | str:
    """A machine without a network is to wait for one once, and not for every photo."""
    try:
        return load_networks(folder)
    except MissingFaceModels as error:
        return str(error)


def inspect(photo: Photo, what: str) -> Inspected:
    """A photo that no verdict can rest on raises `ValueError`, which calls it `what`. Crops need no face models."""
    pixels, forehead, hindrance = as_pixels(photo), None, ""
    as_given = judge_photo(pixels) if pixels.shape[1] >= _WIDER_THAN_FRAMES * len(pixels) else None
    if as_given is None or as_given.is_more:
        if isinstance(networks := _networks_or_why_not(named_folder()), str):
            hindrance = f". No face was looked for, as {networks}"
        else:
            try:
                forehead, hindrance = face_crop(pixels, networks), ". No face was found in it either"
            except NoForehead as reason:
                raise ValueError(f"{what} {reason}") from None
    was_face = forehead is not None
    skin = trim_borders(pixels) if forehead is None else forehead
    quality = as_given if as_given and skin is pixels else judge_photo(skin, was_face)
    if quality.fault:
        raise ValueError(
            f"{what} has a forehead that {quality.fault}" if was_face else f"{what} {quality.fault}{hindrance}"
        )
    return Inspected(skin, Flaws(quality.is_poor, quality.is_noisy, not was_face and skin is not pixels), was_face)
