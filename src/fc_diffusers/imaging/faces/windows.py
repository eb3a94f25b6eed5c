"""Square, turned parts of a photo, at the size that a network reads."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Window(NamedTuple):
    """Places in a photo are complex numbers: x + iy, in pixels, with a pixel's centre at a whole number.

    Attributes:
        across: From the window's left side to its right, which gives both its size and its turn.
    """

    centre: complex
    across: complex

    def to_photo(self, places: np.ndarray) -> np.ndarray:
        """From places in the window, which spans 0 to 1."""
        return self.centre + self.across * (places - 0.5 - 0.5j)

    def from_photo(self, places: np.ndarray) -> np.ndarray:
        return (places - self.centre) / self.across + 0.5 + 0.5j


class Pyramid:
    """A photo and its halvings, so that a small view of it is not aliased."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.height, self.width = pixels.shape[:2]
        self._levels = [pixels]

    def holds(self, places: np.ndarray) -> np.ndarray:
        return (places.real > -1) & (places.real < self.width) & (places.imag > -1) & (places.imag < self.height)

    def level(self, shrinking: float) -> tuple[np.ndarray, int]:
        """The smallest copy that is shrunk by no more than this, and by how much it is."""
        number = max(0, int(math.log2(shrinking)))
        while len(self._levels) <= number:
            self._levels.append(cv2.pyrDown(self._levels[-1]))
        return self._levels[number], 2**number

    def view(self, window: Window, size: int) -> np.ndarray:
        """Float32 in [0, 1]. The photo's edge is drawn out, which the mesh takes for a face better than black."""
        pixels, factor = self.level(abs(window.across) / size)
        step, first = window.across / size / factor, window.to_photo(np.array((0.5 + 0.5j) / size)) / factor
        matrix = np.array([[step.real, -step.imag, first.real], [step.imag, step.real, first.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        seen = cv2.warpAffine(pixels, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return seen * np.float32(1 / 255)
