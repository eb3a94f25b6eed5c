"""Whether images show the creases that their prompts asked for."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from fc_diffusers.creases.edges import extract_crease_map


def prompt_following(
    prompts: Sequence[np.ndarray],
    images: Sequence[np.ndarray],
    extract: Callable[[np.ndarray], np.ndarray] = extract_crease_map,
) -> float:
    """The share of images whose blurred crease map correlates better with their own prompt than with any other."""

    def blurred(maps: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1.5).ravel() for each in maps])

    with np.errstate(invalid="ignore", divide="ignore"):  # an image without creases correlates with nothing
        correlation = np.corrcoef(blurred([extract(image) for image in images]), blurred(prompts))
    correlation = correlation[: len(images), len(images) :]
    rivals = np.where(np.eye(len(images), dtype=bool), -1, np.nan_to_num(correlation, nan=-1)).max(axis=1)
    return float((correlation.diagonal() > rivals).mean())
