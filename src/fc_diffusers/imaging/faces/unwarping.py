"""From a face's landmarks to its forehead, as the models see it: from the front, and three times as wide as high."""

from functools import cache

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from fc_diffusers.imaging.faces.windows import Pyramid

ASPECT, _MOST_HEIGHT = 3, 128
# Where landmarks lie in the bundled models' crops, as shares of a crop's sides. Brows lie just below it, so a crop
# follows the skin when they rise. For the middle line: how far down.
_MIDDLE = {10: 0.02, 151: 0.60, 9: 1.23, 8: 1.53}
# For pairs of left and right: how far out from the middle, and how far down.
_PAIRS = {
    (109, 338): (0.214, 0.04),
    (67, 297): (0.396, 0.15),
    (103, 332): (0.563, 0.37),
    (108, 337): (0.186, 0.59),
    (69, 299): (0.349, 0.62),
    (104, 333): (0.511, 0.72),
    (68, 298): (0.620, 0.95),
    (107, 336): (0.160, 1.19),
    (66, 296): (0.317, 1.14),
    (105, 334): (0.459, 1.12),
    (63, 293): (0.572, 1.23),
}
_LEFT, _RIGHT = np.array([*_PAIRS]).T
_GRID, _STIFFNESS = (16, 48), 0.05
# By how narrow its far side looks beside its near side: how far across a forehead its crop reaches.
_FAR_OVER_NEAR, _FAR_ENDS, _SQUEEZED_CELLS = (0.35, 0.65), (0.68, 1), 4


@cache
def _spline() -> np.ndarray:
    """A thin-plate spline is linear in its landmarks, so this weighs them for each cell of a grid over the crop."""
    out, down = np.array([*_PAIRS.values()]).T
    places = np.c_[ASPECT * (0.5 + np.r_[np.zeros(len(_MIDDLE)), -out, out]), np.r_[[*_MIDDLE.values()], down, down]]
    cells = (np.indices(_GRID)[::-1].reshape(2, -1).T + 0.5) / _GRID[0]
    return RBFInterpolator(places, np.eye(len(places)), smoothing=_STIFFNESS)(cells)


def forehead_grid(landmarks: np.ndarray) -> np.ndarray:
    """For each cell of the crop, its place in the photo."""
    return (_spline() @ landmarks[np.r_[[*_MIDDLE], _LEFT, _RIGHT]]).reshape(_GRID)


def short_of_outline(grid: np.ndarray) -> np.ndarray:
    """A turned head's far side is stopped early, as the mesh is not exact enough there to keep the background out."""
    left, right = np.abs(np.diff(grid.mean(axis=0).reshape(2, -1)[:, [0, -1]]))[:, 0]
    if right > left:
        return short_of_outline(grid[:, ::-1])[:, ::-1]
    columns, last = np.arange(_GRID[1]), _GRID[1] - 1
    end = last * float(np.interp(right / left, _FAR_OVER_NEAR, _FAR_ENDS))
    sources = np.interp(columns, (0, end - _SQUEEZED_CELLS, last), (0, end - _SQUEEZED_CELLS, end))
    return np.stack([np.interp(sources, columns, row) for row in grid])


def unwarp(photo: Pyramid, grid: np.ndarray) -> np.ndarray:
    """With as many rows as the photo has for it, up to twice what the models read."""
    own_height = float(np.abs(np.diff(grid, axis=0)).mean()) * len(grid)
    height = max(1, min(round(own_height), _MOST_HEIGHT))
    pixels, factor = photo.level(own_height / height)
    # Drawn out by a cell, as resizing would hold the edge still.
    coarse = np.pad(np.dstack([grid.real, grid.imag]) / factor, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    step = len(grid) / height
    to_cells, size = np.array([[step, 0, 0.5 + step / 2], [0, step, 0.5 + step / 2]]), (ASPECT * height, height)
    places = cv2.warpAffine(coarse.astype(np.float32), to_cells, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return cv2.remap(pixels, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
