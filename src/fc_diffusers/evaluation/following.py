"""Whether images show the creases that their prompts asked for."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from fc_diffusers.creases.edges import extract_crease_map

type Pictures = Sequence[np.ndarray] | np.ndarray
type Extractor = Callable[[np.ndarray], np.ndarray]


def crease_correlations(maps: Pictures, images: Pictures, extract: Extractor = extract_crease_map) -> np.ndarray:
    """Of each image's creases with each map, both blurred by 1.5 pixels: (images, maps). It is 0 without creases."""

    def standardized(planes: Pictures) -> np.ndarray:
        rows = np.stack([cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1.5).ravel() for each in planes])
        rows -= rows.mean(axis=1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)

    return standardized([*map(extract, images)]) @ standardized(maps).T


def prompt_following(prompts: Pictures, images: Pictures, extract: Extractor = extract_crease_map) -> float:
    """The share of images whose creases correlate better with their own prompt than with any other."""
    correlation = crease_correlations(prompts, images, extract)
    is_no_rival = np.eye(len(images), dtype=bool) | ~correlation.any(axis=0)  # nor is a blank prompt
    rivals = np.where(is_no_rival, -1, correlation).max(axis=1)
    return float((correlation.diagonal() > rivals).mean())


def depth_shown(maps: Pictures, images: Pictures) -> float:
    """The share of the depth that `maps` ask for which the median image shows."""
    asked, shown = np.array(maps, float), np.array([*map(extract_crease_map, images)])
    return float(np.median((shown * asked).sum((1, 2)) / (asked**2).sum((1, 2))))
