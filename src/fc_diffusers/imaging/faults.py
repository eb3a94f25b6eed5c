"""What poor cameras and careless saving do to a photo. Images are uint8, grey or RGB, and keep their size."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from fc_diffusers.imaging.pixels import resize

type Fault = Callable[[np.ndarray], np.ndarray]


def by_phone(image: np.ndarray, rng: np.random.Generator, largest: float = 1) -> np.ndarray:
    """Taken from afar, at a third of the size up to `largest`; with the sensor's noise; and saved as a JPEG."""
    height, width = image.shape[:2]
    scale = rng.uniform(1 / 3, largest)
    small = resize(image, round(scale * height), round(scale * width))
    noisy = small + rng.standard_normal(small.shape, np.float32) * np.float32(rng.uniform(0, 3.5))
    saved = cv2.imencode(
        ".jpg", cv2.convertScaleAbs(noisy.clip(0)), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
    )
    return resize(np.asarray(cv2.imdecode(saved[1], cv2.IMREAD_UNCHANGED)), height, width)


def _framed(image: np.ndarray, rows: float, columns: float, level: int) -> np.ndarray:
    height, width = image.shape[:2]
    top, left = round(rows * height), round(columns * height)
    framed = np.full_like(image, level)
    framed[top : height - top, left : width - left] = resize(image, height - 2 * top, width - 2 * left)
    return framed


def blurred(image: np.ndarray, down: float, across: float) -> np.ndarray:
    """The deviations are in image heights."""
    return cv2.GaussianBlur(image, (0, 0), sigmaX=across * len(image), sigmaY=down * len(image))


def _marked(image: np.ndarray, text: str, place: np.ndarray, size: float, level: int, opacity: float) -> np.ndarray:
    corner = (place * image.shape[1::-1]).astype(int).tolist()
    written = cv2.putText(image.copy(), text, corner, cv2.FONT_HERSHEY_SIMPLEX, size * len(image), (level,) * 3)
    return cv2.addWeighted(written, opacity, image, 1 - opacity, 0)


def draw_shared_fault(rng: np.random.Generator) -> Fault:
    """A frame, a blur or a watermark, which is the same on every image that it is given."""
    level = int(rng.choice((0, 255)))
    match rng.integers(3):
        case 0:
            return partial(_framed, rows=rng.uniform(0.02, 0.15), columns=rng.uniform(0, 0.15), level=level)
        case 1:
            return partial(blurred, down=rng.uniform(0.005, 0.03), across=rng.uniform(0.01, 0.04))
    text, place = rng.bytes(4).hex(), rng.uniform((0, 0.3), (0.5, 0.95))
    return partial(
        _marked, text=text, place=place, size=rng.uniform(0.006, 0.014), level=level, opacity=rng.uniform(0.1, 0.6)
    )
