"""Curves to pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from fc_diffusers.checks import require_at_least, require_choice
from fc_diffusers.creases.curves import Crease
from fc_diffusers.creases.grid import GRID_UNITS

# Part of a set's fingerprint: raise it with any change to what a seed draws.
DRAWING_VERSION = 1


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


def draw_creases(creases: Sequence[Crease], prompt_format: PromptFormat) -> np.ndarray:
    """A uint8 image of shape (height, width), creases bright on black."""
    size = np.array([prompt_format.width, prompt_format.height])
    pixels_per_unit = size * (prompt_format.grid_width, prompt_format.grid_height) / GRID_UNITS
    graded = prompt_format.kind == "graded"
    t = np.linspace(0, 1, 2 * int(size.max()))
    fade = np.minimum(np.minimum(t, 1 - t) / 0.15, 1)

    positions, ink = [np.zeros((0, 2))], [np.zeros(0)]
    for crease in creases:
        path, depth = crease.trace(len(t)), np.ones_like(t)
        if graded:
            path[:, 1] += _along(crease.wander, t)
            depth = fade * _along(crease.depths, t)
        path = (path - GRID_UNITS / 2) * pixels_per_unit + (size - 1) / 2
        positions.append((path[1:] + path[:-1]) / 2)
        ink.append(np.hypot(*np.diff(path, axis=0).T) * (depth[1:] + depth[:-1]) / 2)
    hairlines = _splat(np.concatenate(positions), np.concatenate(ink), prompt_format.height, prompt_format.width)

    sigma = prompt_format.stroke_width / 2.355
    # Splatting has already spread the ink, by a variance of 1/6.
    blur = np.sqrt(max(sigma**2 - 1 / 6, 0.01))
    strokes = cv2.GaussianBlur(hairlines, (0, 0), blur) * np.float32(sigma * np.sqrt(2 * np.pi))
    return cv2.convertScaleAbs(strokes, alpha=255) if graded else (strokes >= 0.5).astype(np.uint8) * 255


def _along(values: Sequence[float], t: np.ndarray) -> np.ndarray:
    return np.interp(t * (len(values) - 1), range(len(values)), values)


def _splat(positions: np.ndarray, ink: np.ndarray, height: int, width: int) -> np.ndarray:
    """Share each point's ink between the four pixels around it."""
    inside = ((positions > -1) & (positions < (width, height))).all(axis=1)
    (right, down), (column, row) = np.modf(positions[inside].T + 1)
    stride = width + 2
    corner = (row * stride + column).astype(np.intp)
    pixels = np.stack([corner, corner + 1, corner + stride, corner + stride + 1])
    shares = np.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down])
    canvas = np.bincount(pixels.ravel(), (shares * ink[inside]).ravel(), minlength=(height + 2) * stride)
    return canvas.reshape(height + 2, stride)[1:-1, 1:-1].astype(np.float32)
