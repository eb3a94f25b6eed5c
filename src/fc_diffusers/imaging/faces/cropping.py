"""From a photo of a face to its forehead, or to the reason why there is none."""

import cmath
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fc_diffusers.imaging.faces.meshes import PLAIN_TO_SEE, Face, find_faces, mesh_in
from fc_diffusers.imaging.faces.networks import FaceNetworks, load_networks
from fc_diffusers.imaging.faces.unwarping import forehead_grid, short_of_outline, unwarp
from fc_diffusers.imaging.faces.windows import Pyramid, Window
from fc_diffusers.imaging.photos import Photo, as_pixels
from fc_diffusers.imaging.pixels import LOG_OFFSET, OPPONENTS, resize
from fc_diffusers.imaging.quality import CROP_ASPECT, LEAST_HEIGHT, judge_photo

# One of several faces is taken if it is this many times as wide as the next.
_CLEARLY_LARGER = 1.4
# The mesh's errors differ from one look to the next, so they are averaged over these turns, zooms and mirrorings.
_LOOKS = [(cmath.rect(zoom, turn), turn * (zoom - 1) > 0) for zoom in (0.95, 1.1) for turn in (-0.1, 0.1)]
_MOST_CUT_OFF = 0.04
# Some keep their crops squeezed into squares, at a network's size.
_MOST_SQUEEZED_HEIGHT = 256
# Skin between the brows, and below the eyes.
_BARE_SKIN = [8, 9, 55, 168, 230, 285, 450]
# Within this part of a crop at 64×192, hair must not be over this share.
_MIDDLE, _MOST_COVERED = np.s_[8:, 48:144], 0.3
# In log brightness: how much strands stand out, and how far hair or cloth lies from the skin in shade and in colour.
_STRANDS, _DARKER, _OTHER_COLOUR = 0.017, 0.7, 0.25


class NoForehead(ValueError):
    """Its text follows the photo's name, as in "a.jpg shows no face"."""


def crop_forehead(photo: Photo, face_models: str | Path | None = None) -> Image.Image:
    """The forehead of the face in a photo, level and unwarped. A photo that is such a crop already stays as it is.

    Args:
        photo: A path, a PIL image or an array.
        face_models: A folder with MediaPipe's two models. By default they are fetched once, and kept.

    Raises:
        ValueError: There is no face, or no one largest face; or its forehead is cut off, covered or too small.

    Example:
        >>> crop_forehead("selfie.jpg").save("forehead.png")
    """
    try:
        return Image.fromarray(forehead_in(as_pixels(photo), load_networks(face_models)))
    except NoForehead as reason:
        raise ValueError(f"{photo if isinstance(photo, str | Path) else 'the photo'} {reason}") from None


def forehead_in(pixels: np.ndarray, networks: FaceNetworks) -> np.ndarray:
    """The forehead of a face; or the photo itself, if it is a crop. `pixels` is grey or RGB uint8."""
    if (crop := face_crop(pixels, networks)) is not None:
        return crop
    height, width = pixels.shape[:2]
    if width < CROP_ASPECT * height and height > _MOST_SQUEEZED_HEIGHT:
        raise NoForehead("shows no face")
    if fault := judge_photo(pixels).fault:
        raise NoForehead(
            f"shows no face, and is no forehead crop either: it {fault.partition(':')[0].partition(', so')[0]}"
        )
    return pixels


def face_crop(pixels: np.ndarray, networks: FaceNetworks) -> np.ndarray | None:
    """The forehead in RGB, or None if there is no face."""
    photo = Pyramid(pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))
    # A close-up whose eyes are at its edge can pass for a crop, so even those get a look.
    is_like_a_crop = not judge_photo(photo.level(max(1, min(photo.height / 64, photo.width / 192)))[0]).fault
    if not (faces := find_faces(photo, networks, is_likely=not is_like_a_crop)):
        return None
    face, *others = faces
    if others and abs(face.window.across) < _CLEARLY_LARGER * abs(others[0].window.across):
        raise NoForehead(f"shows {len(faces)} faces, and none is clearly the largest: cut the others away")
    grid = _steady_grid(photo, face, networks)
    if (~photo.holds(grid)).mean() > _MOST_CUT_OFF:
        raise NoForehead("has its forehead cut off by the photo's edge")
    crop = unwarp(photo, grid)
    if len(crop) < LEAST_HEIGHT:
        raise NoForehead(f"has a forehead of only {crop.shape[1]}×{len(crop)} pixels: take it nearer")
    covered = _covered_share(crop, _skin_colour(photo, face))
    # Deep folds can look like more than a forehead too. But a mesh in the wrong place must not let eyes through.
    is_suspect = covered > _MOST_COVERED / 4 or face.confidence < PLAIN_TO_SEE
    if covered > _MOST_COVERED or (is_suspect and judge_photo(crop).is_more):
        raise NoForehead("has hair, or something else, across its forehead")
    return crop


def _steady_grid(photo: Pyramid, face: Face, networks: FaceNetworks) -> np.ndarray:
    (centre, across), grids = face.window, [forehead_grid(face.landmarks)]
    for change, mirrored in _LOOKS:
        seen = mesh_in(photo, Window(centre, across * change), networks, mirrored)
        grids.append(forehead_grid(seen.landmarks)[:, :: -1 if mirrored else 1])
    # A look may lose a face that is half hidden.
    strays = np.abs(grids - np.mean(grids, axis=0)).mean(axis=(1, 2))
    return short_of_outline(np.delete(grids, strays.argmax(), axis=0).mean(axis=0))


def _skin_colour(photo: Pyramid, face: Face) -> np.ndarray:
    patches = [photo.view(Window(place, face.window.across / 50), 4) for place in face.landmarks[_BARE_SKIN]]
    return np.median(patches, axis=(0, 1, 2))


def _covered_share(crop: np.ndarray, skin: np.ndarray) -> float:
    """Creases run across a forehead, and a fringe runs down it."""
    colours = resize(crop, 64, 192) / np.float32(255)
    log = np.log(colours * np.float32(0.5 / max(skin.mean(), 0.02)) + np.float32(LOG_OFFSET))
    along = cv2.GaussianBlur(log.mean(axis=2), (0, 0), 0.7, sigmaY=3)
    strands = cv2.blur(np.abs(along - cv2.GaussianBlur(along, (0, 1), 2.5)), (9, 9))
    change = (cv2.blur(log, (5, 5)) - np.log(0.5 * skin / max(skin.mean(), 0.02) + LOG_OFFSET)) @ OPPONENTS.T
    is_other = (change[..., 0] < -_DARKER * 3**0.5) | (np.hypot(change[..., 1], change[..., 2]) > _OTHER_COLOUR)
    return float((is_other | (strands > _STRANDS))[_MIDDLE].mean())
