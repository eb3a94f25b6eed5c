"""Augmentation that imitates taking another photo of the same forehead."""

from functools import cache

import cv2
import numpy as np


@cache
def _coordinates(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    return np.linspace(-1, 1, width, dtype=np.float32), np.linspace(-1, 1, height, dtype=np.float32)[:, None]


def turn_head(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Yaw as a smooth warp that smears the far side; then bending, roll, and a looser crop."""
    height, width = image.shape[:2]
    x, y = _coordinates(height, width)
    yaw, zoom, stretch, roll, bend, wave, across, down = rng.uniform(-1, 1, 8).tolist()
    source_x = x * (1 + 0.08 * zoom) + 0.1 * yaw * (1 - x**2) + 0.06 * across + 0.02 * roll * y
    source_x = source_x - np.sign(yaw) * abs(yaw) * 0.9 * np.maximum(np.sign(yaw) * x - 0.55, 0) ** 2
    source_y = y * (1 + 0.08 * zoom + 0.08 * stretch) + 0.15 * down
    source_y = source_y + (-0.15 * roll * x + 0.16 * bend * (x**2 - 1 / 3) + 0.04 * wave * np.sin(4 * x))
    columns, rows = np.float32((source_x + 1) * ((width - 1) / 2)), np.float32((source_y + 1) * ((height - 1) / 2))
    return cv2.remap(image, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def relight(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shading, focus and sensor noise."""
    height, width = image.shape[:2]
    x, _ = _coordinates(height, width)
    shading = cv2.resize(rng.normal(0, 0.08, (2, 5)).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    side = rng.uniform(-1, 1)
    shading -= np.float32(0.7 * abs(side)) * np.maximum(np.float32(np.sign(side)) * x, 0) ** 2
    gain = cv2.exp(shading)
    lit = image * (gain if image.ndim == 2 else gain[..., None])
    lit = cv2.GaussianBlur(lit, (0, 0), sigmaX=rng.uniform(0.2, 1.2), sigmaY=rng.uniform(0.2, 0.8))
    noise = (rng.random(lit.shape, dtype=np.float32) - 0.5) * np.float32(rng.uniform(0, 5))
    return cv2.convertScaleAbs(np.maximum(lit + noise, 0))


def recapture(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return relight(turn_head(image, rng), rng)


def add_glints(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Where skin shines, it has bright specks that move with the light, and that can outnumber its pores."""
    height, width = image.shape[:2]
    roughness = cv2.absdiff(image, cv2.blur(image, (5, 5))).mean()
    noise = cv2.GaussianBlur(rng.standard_normal((height, width), np.float32), (0, 0), rng.uniform(0.5, 1.2))
    specks = np.maximum(noise / noise.std() - 0.5, 0)
    shine = cv2.resize(rng.standard_normal((2, 5), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    glints = specks * np.sqrt(specks) * np.maximum(shine, 0) * np.float32(rng.uniform(0, 7) * roughness)
    return cv2.convertScaleAbs(image + (glints if image.ndim == 2 else glints[..., None]))


def smear_far_side(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A turned head's far side is in shadow, and its few pixels are stretched into streaks when it is cropped."""
    height, width = image.shape[:2]
    x = (_coordinates(height, width)[0][:: rng.choice((1, -1))] + 1) / 2
    x = x[:, None] if image.ndim == 3 else x
    few = cv2.resize(image, (int(width / rng.uniform(3, 7)), height), interpolation=cv2.INTER_AREA)
    noisy = few + rng.standard_normal(few.shape, np.float32) * np.float32(rng.uniform(0.5, 3))
    streaks = cv2.resize(noisy, (width, height), interpolation=cv2.INTER_CUBIC)
    share, shadow = (
        (6 * (x - rng.uniform(0.5, 0.8))).clip(0, 1),
        rng.uniform(0, 0.8) * ((x - 0.35).clip(0) / 0.65) ** 1.5,
    )
    return cv2.convertScaleAbs(((image + share * (streaks - image)) * np.exp(-shadow)).clip(0))
