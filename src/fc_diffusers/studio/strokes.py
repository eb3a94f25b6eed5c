"""Between creases and the strokes that the page edits: paths of any shape, in the model's pixels."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field
from scipy.spatial.distance import cdist

from fc_diffusers.creases.curves import Crease, crease_through
from fc_diffusers.creases.drawing import PromptFormat, fold_depths, fold_path

# The page has a dot at every twelfth place of a path.
_PLACES_BETWEEN_DOTS, _PIXELS_BETWEEN_DOTS, _MOST_GAPS = 12, 28, 6
_PLACES_IN_A_PIECE, _PLACES_CHECKED, _MOST_SPLITS = 32, 400, 5
_TOLERANCE_PIXELS = 0.5

type Coordinate = Annotated[float, Field(gt=-1e4, lt=1e4)]


class Stroke(BaseModel):
    """`depths` are at even steps along `path`."""

    path: list[tuple[Coordinate, Coordinate]] = Field(min_length=2, max_length=2000)
    depths: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=1, max_length=2000)


def as_stroke(crease: Crease, frame: PromptFormat) -> Stroke:
    length = np.linalg.norm(np.diff(frame.to_pixels(crease.trace(8)), axis=0), axis=1).sum()
    count = _PLACES_BETWEEN_DOTS * int(np.clip(length // _PIXELS_BETWEEN_DOTS + 1, 2, _MOST_GAPS)) + 1
    path, depths = frame.to_pixels(fold_path(crease, count, frame)), fold_depths(crease, count).clip(0, 1)
    return Stroke(path=path.round(2).tolist(), depths=depths.round(3).tolist())


def as_creases(stroke: Stroke, frame: PromptFormat) -> list[Crease]:
    """One crease if that can follow the stroke; otherwise several, end to end."""
    depths = np.interp(np.linspace(0, 1, len(stroke.path)), np.linspace(0, 1, len(stroke.depths)), stroke.depths)
    return [*_pieces(np.c_[stroke.path, depths], frame, _MOST_SPLITS)]


def _at_even_steps(rows: np.ndarray, along: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.interp(np.linspace(along[0], along[-1], count), along, each) for each in rows.T], axis=1)


def _by_length(rows: np.ndarray, count: int) -> np.ndarray:
    return _at_even_steps(rows, np.r_[0, np.linalg.norm(np.diff(rows[:, :2], axis=0), axis=1).cumsum()], count)


def _pieces(rows: np.ndarray, frame: PromptFormat, splits: int) -> Iterator[Crease]:
    """Each row is a place and its depth."""
    rows = rows[::-1] if rows[0, 0] > rows[-1, 0] else rows
    wanted, ways = _by_length(rows, _PLACES_CHECKED + 1), [(_by_length(rows, _PLACES_IN_A_PIECE), True)]
    if (np.diff(rows[:, 0]) > 0).all():
        ways.insert(0, (_at_even_steps(rows, rows[:, 0], _PLACES_IN_A_PIECE), False))
    for even, is_furrow in ways:
        crease = crease_through(frame.to_units(even[:, :2]), even[:, 2], is_furrow)
        gaps = cdist(frame.to_pixels(fold_path(crease, _PLACES_CHECKED, frame)), wanted[:, :2])
        if not splits or max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) <= _TOLERANCE_PIXELS:
            yield crease
            return
    for half in (wanted[: _PLACES_CHECKED // 2 + 1], wanted[_PLACES_CHECKED // 2 :]):
        yield from _pieces(half, frame, splits - 1)
