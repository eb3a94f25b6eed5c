"""Reading creases out of photographs: the paper's binary edge map, and our graded crease map."""

from typing import NamedTuple

import cv2
import numpy as np

# A white pixel of a graded map is a valley this deep in log brightness.
FULL_DEPTH = 0.16
# Added to brightness in [0, 1] before the logarithm, so that noise in shadows is not magnified.
LOG_OFFSET = 0.1
# From log RGB to luminance, red against blue, and green against both.
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])

_FAINTEST_DEPTH = 0.004
_SHORTEST_CREASE = 16  # pixels, in an image 64 high


class EdgeStages(NamedTuple):
    gray: np.ndarray
    blurred: np.ndarray
    quotient: np.ndarray
    thresholded: np.ndarray
    edges: np.ndarray


def to_gray(image: np.ndarray) -> np.ndarray:
    """An 8-bit grey or RGB image, array or PIL, as an (H, W) array."""
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.size == 0 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
        raise ValueError(f"expected a uint8 image of shape (H, W) or (H, W, 3), not {image.dtype} {image.shape}")
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Average areas to shrink, bicubic to enlarge."""
    shrinking = image.shape[0] >= height and image.shape[1] >= width
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def shrink_to_cover(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """The smallest copy of the same shape that has this height and width, and never a larger one."""
    scale = min(1, max(height / image.shape[0], width / image.shape[1]))
    return resize(image, round(image.shape[0] * scale), round(image.shape[1] * scale))


def edge_stages(image: np.ndarray) -> EdgeStages:
    """Every intermediate image of `extract_edges`."""
    gray = to_gray(image)
    blurred = cv2.GaussianBlur(gray, (15, 15), 30)
    quotient = cv2.normalize(gray / (blurred + 1e-8), None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    _, thresholded = cv2.threshold(quotient, 0, 255, cv2.THRESH_BINARY + cv2.THRESH_OTSU)
    return EdgeStages(gray, blurred, quotient, thresholded, ~cv2.dilate(thresholded, np.ones((3, 3), np.uint8)))


def extract_edges(image: np.ndarray) -> np.ndarray:
    """The paper's edge map: uint8, creases 255 on 0, at the image's own size (on which the result depends)."""
    return edge_stages(image).edges


def extract_crease_map(image: np.ndarray) -> np.ndarray:
    """A graded map, uint8: how deep each horizontal valley is, with pores and speckle removed."""
    log = np.log(to_gray(image).astype(np.float32) / 255 + LOG_OFFSET)
    scale = log.shape[0] / 64
    along = cv2.GaussianBlur(log, (0, 0), sigmaX=2.2 * scale, sigmaY=0.7 * scale)
    depth = cv2.GaussianBlur(along, (1, 0), sigmaX=0, sigmaY=2.5 * scale) - along
    # Rough skin has valleys everywhere; a crease must stand out from them, and be long.
    floor = max(_FAINTEST_DEPTH, 1.6 * float(np.median(np.abs(depth[::2, ::4]))))
    _, labels, stats, _ = cv2.connectedComponentsWithStats((depth > floor).astype(np.uint8))
    is_crease = stats[:, cv2.CC_STAT_WIDTH] >= _SHORTEST_CREASE * scale
    is_crease[0] = False
    near_crease = cv2.dilate(is_crease[labels].astype(np.uint8), np.ones((3, 3), np.uint8))
    return np.clip(depth * near_crease * (255 / FULL_DEPTH) + 0.5, 0, 255).astype(np.uint8)
