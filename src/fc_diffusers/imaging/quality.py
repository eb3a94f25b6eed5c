"""Whether a photo is a forehead crop, and how much skin detail it holds.

All measures are of log brightness after scaling to one mean, so that dark skin is judged as light skin is.
"""

from typing import NamedTuple

import cv2
import numpy as np

from fc_diffusers.imaging.pixels import LOG_OFFSET, resize, to_gray

# The size at which the limits below were set.
_HEIGHT, _WIDTH = 64, 192
LEAST_HEIGHT, _LEAST_WIDTH, _NARROWEST = 20, 56, 0.95
# A crop that was not squeezed is at least this many times as wide as high.
CROP_ASPECT = 1.4
_DARKEST, _WHITE, _MOST_BURNT = 17, 250, 0.3
_MOST_FEATURES, _MOST_BLOBS = 0.046, 0.02
_ROUGHEST, _LEAST_DETAIL, _MOST_NOISE = 0.03, 2.7e-4, 2.7
# Limits on the fine band over the middle one. Blur and compression lower it, and noise raises it.
_SOFT, _GRAINY, _NOISY = 1.0, 1.22, 1.52
# Shaking leaves one direction with this little of the other's contrast.
_SHAKEN = 0.55
_CROP_IT = "crop it to the skin between brows and hair, about three times as wide as high"


class Quality(NamedTuple):
    """What `judge_photo` found.

    Attributes:
        fault: Why no verdict can rest on the photo, and what to do; or empty text.
        is_poor: It is blurred, shaken, small, compressed, grainy or partly burnt out.
        is_noisy: It is so grainy that it also resembles good photos of rough skin.
        is_more: It seems to show more than a forehead.
    """

    fault: str
    is_poor: bool
    is_noisy: bool
    is_more: bool


def judge_photo(pixels: np.ndarray, is_forehead: bool = False) -> Quality:
    """`pixels` is grey or RGB uint8, of any size. One that `is_forehead` was cropped by a face's landmarks."""
    small = resize(pixels, _HEIGHT, _WIDTH)
    gray = to_gray(small).astype(np.float32)
    log = cv2.log(gray * np.float32(0.5 / max(float(gray.mean()), 1)) + np.float32(LOG_OFFSET))

    def blurred(across: float, down: float) -> np.ndarray:
        return cv2.GaussianBlur(log, (0, 0), across, sigmaY=down)

    # The sides of a crop often hold hair or background.
    middle, core = np.s_[6:-6, 24:-24], np.s_[10:-10, 32:-32]
    octaves = np.diff([blurred(sigma, sigma)[middle] for sigma in (0.7, 1.4, 2.8, 5.6)], axis=0)
    fine, medium, coarse = (np.median(np.abs(octaves), axis=(1, 2)) + 1e-6).tolist()
    # Deep folds also change from row to row, but eyes and a nose change along the rows as well.
    along, down = blurred(3, 2) - blurred(12, 2), blurred(3, 3) - blurred(3, 10)
    features = np.abs(along[core]).mean() + np.abs(down[core]).mean() / 2
    # Fully raised brows can pass the first limit too, but their folds cancel out down a column.
    has_face = (
        not is_forehead
        and features > _MOST_FEATURES
        and np.abs((blurred(3, 8) - blurred(12, 8))[core]).mean() > _MOST_BLOBS
    )
    burnt = float((gray[middle] >= _WHITE).mean())
    red, *others = np.atleast_1d(np.median(small[middle][::4, ::4], axis=(0, 1)))
    height, width = pixels.shape[:2]
    faults = {
        f"is taller than wide, so it is no forehead crop: turn it upright, or {_CROP_IT}": width < _NARROWEST * height,
        f"is only {width}×{height}: use one of at least {_LEAST_WIDTH}×{LEAST_HEIGHT}, and better 192×64": (
            height < LEAST_HEIGHT or width < _LEAST_WIDTH
        ),
        "is nearly black: take it in more light, or if it holds 12 bits in 16, scale them": gray.mean() < _DARKEST,
        "is burnt out, or mostly white: take a forehead with less light or a shorter exposure": burnt > _MOST_BURNT,
        f"shows more than a forehead, such as eyes or hair: {_CROP_IT}": has_face,
        "is green or blue, so it shows no skin: check the white balance, and that arrays are RGB and not BGR": (
            max(others, default=0) > 1.15 * red + 5
        ),
        "shows noise or a pattern, not skin: take a forehead, in good light": (
            fine > _ROUGHEST or fine > _MOST_NOISE * coarse
        ),
        "holds too little skin detail: take it nearer, in focus and without smoothing filters": (
            fine**2 / coarse < _LEAST_DETAIL
        ),
    }
    fault = next((text for text, holds in faults.items() if holds), "")
    weaker, stronger = sorted(np.abs(np.diff(octaves[0], axis=axis)).mean() for axis in (0, 1))
    is_poor = not _SOFT < fine / medium < _GRAINY or burnt > 0.02 or bool(weaker < _SHAKEN * stronger)
    return Quality(fault, is_poor, fine / medium > _NOISY, bool(has_face) or width < _NARROWEST * height)
