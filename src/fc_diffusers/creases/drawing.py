"""Curves to pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Literal

import cv2
import numpy as np

from fc_diffusers.creases.curves import Crease
from fc_diffusers.creases.grid import GRID_UNITS
from fc_diffusers.runtime.checks import require_at_least, require_choice

# Part of a set's fingerprint: raise it with any change to what a seed draws.
DRAWING_VERSION = 1
_MOST_POINTS = 2048


@dataclass(frozen=True)
class PromptFormat:
    """How a model wants its prompts drawn. The defaults are those of `edge2fc-small`.

    Attributes:
        kind: `graded` strokes are as bright as the crease is deep, and fade at their ends. `binary` ones are white.
        stroke_width: In pixels, at half of a stroke's brightness.
        grid_width, grid_height: The framing: the share of the canvas that the centred grid covers.
    """

    height: int = 64
    width: int = 192
    kind: Literal["graded", "binary"] = "graded"
    stroke_width: float = 2.4
    grid_width: float = 1.12
    grid_height: float = 0.94

    def __post_init__(self) -> None:
        require_at_least(16, height=self.height, width=self.width)
        require_choice(("graded", "binary"), kind=self.kind)

    @cached_property
    def pixels_per_unit(self) -> np.ndarray:
        """Across, then down."""
        return np.array([self.width * self.grid_width, self.height * self.grid_height]) / GRID_UNITS

    def with_margins(self, rows: int, columns: int) -> PromptFormat:
        """A larger canvas, on which the grid keeps its size."""
        height, width = self.height + 2 * rows, self.width + 2 * columns
        shares = {
            "grid_height": self.grid_height * self.height / height,
            "grid_width": self.grid_width * self.width / width,
        }
        return replace(self, height=height, width=width, **shares)  # type: ignore[arg-type]

    def to_pixels(self, units: np.ndarray) -> np.ndarray:
        return (units - GRID_UNITS / 2) * self.pixels_per_unit + ((self.width - 1) / 2, (self.height - 1) / 2)

    def to_units(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.to_pixels(np.zeros(2))) / self.pixels_per_unit


def fold_path(crease: Crease, count: int, prompt_format: PromptFormat) -> np.ndarray:
    """`count` places, in grid units, along where the crease is drawn: its curve, and if graded, its wander."""
    path = crease.trace(count)
    if prompt_format.kind == "graded":
        path[:, 1] += _stretch(len(crease.wander), count).dot(crease.wander)
    return path


def fold_depths(crease: Crease, count: int) -> np.ndarray:
    return _fade(len(crease.depths), count, crease.fade).dot(crease.depths)


def draw_creases(creases: Sequence[Crease], prompt_format: PromptFormat) -> np.ndarray:
    """A uint8 image of shape (height, width), creases bright on black."""
    graded, scale = prompt_format.kind == "graded", prompt_format.pixels_per_unit.tolist()
    paths, depths = [np.zeros((1, 2))], [np.zeros(1)]
    for crease in creases:
        # About a point for each pixel; rounded up, so that few counts occur and their tables are reused.
        steps = [math.hypot((b[0] - a[0]) * scale[0], (b[1] - a[1]) * scale[1]) for a, b in pairwise(crease.points)]
        count = 16 * (min(int(sum(steps)), _MOST_POINTS) // 16 + 1)
        paths.append(fold_path(crease, count, prompt_format))
        depths.append(fold_depths(crease, count) if graded else _full(count))
    # NumPy is several times quicker along rows than along pairs.
    places = prompt_format.to_pixels(np.asfortranarray(np.concatenate(paths))).T
    moves = places[:, 1:] - places[:, :-1]
    # Each step leaves ink at its middle. The step that arrives at a crease's first point has a depth of 0.
    ink = np.sqrt((moves * moves).sum(axis=0)) * np.concatenate(depths)[1:]
    hairlines = _splat(places[:, 1:] - moves / 2, ink, prompt_format.height, prompt_format.width)

    sigma = prompt_format.stroke_width / 2.355
    # Splatting has already spread the ink, by a variance of 1/6.
    blur = math.sqrt(max(sigma**2 - 1 / 6, 0.01))
    strokes, gain = cv2.sepFilter2D(hairlines, -1, _gaussian(blur), _gaussian(blur)), sigma * math.sqrt(2 * math.pi)
    return cv2.convertScaleAbs(strokes, alpha=255 * gain) if graded else cv2.compare(strokes, 0.5 / gain, cv2.CMP_GE)


@cache
def _gaussian(sigma: float) -> np.ndarray:
    return cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma, cv2.CV_32F)


@cache
def _stretch(knots: int, count: int) -> np.ndarray:
    """The matrix that interpolates `knots` even values at `count` even places."""
    return np.maximum(1 - np.abs(np.linspace(0, knots - 1, count)[:, None] - np.arange(knots)), 0)


@cache
def _fade(knots: int, count: int, share: float) -> np.ndarray:
    """`_stretch`, falling to 0 at both ends."""
    return np.minimum((1 - np.abs(np.linspace(-1, 1, count)[:, None])) / max(share, 1e-6), 1) * _stretch(knots, count)


@cache
def _full(count: int) -> np.ndarray:
    return np.minimum(np.arange(count), 1.0)


def _splat(places: np.ndarray, ink: np.ndarray, height: int, width: int) -> np.ndarray:
    """Share each point's ink between the four pixels around it. Points beyond the image land in a margin."""
    places = np.minimum(np.maximum(places + 1, 0), [[width + 1], [height + 1]])
    corners, stride = places.astype(np.intp), width + 3
    right, down = places - corners
    pixels = corners[1] * stride + corners[0] + np.array([[0], [stride], [1], [stride + 1]])
    shares = np.empty((2, 2, len(ink)), np.float32)
    shares[0, 1] = ink * down
    shares[0, 0] = ink - shares[0, 1]
    shares[1] = shares[0] * right
    shares[0] -= shares[1]
    canvas = np.zeros((height + 3, stride), np.float32)
    np.add.at(canvas.ravel(), pixels.ravel(), shares.ravel())
    return canvas[1:-2, 1:-2]
