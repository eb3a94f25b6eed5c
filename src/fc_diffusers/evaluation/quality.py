"""A set's quality: the paper's Table 3, and the kernel distance."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from fc_diffusers.checks import require_at_least
from fc_diffusers.creases.seeds import derive_rng
from fc_diffusers.data.foreheads import iter_pixels, load_foreheads, load_selected
from fc_diffusers.defaults import DINOV2, SCORED_IMAGES
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.mates import mate_measures, rows_by_identity
from fc_diffusers.evaluation.realism import MIN_FID_IMAGES, frechet_distance, kernel_distance, require_enough_for_fid

# Means over more identities than this no longer change in the digits that we print.
_MOST_IDENTITIES = 2000


def at_most(count: int, total: int) -> np.ndarray:
    return np.sort(derive_rng("sample").permutation(total)[:count])


def sample_features(sets: Sequence[datasets.Dataset], network: str, max_images: int) -> np.ndarray:
    joined = datasets.concatenate_datasets([each.select_columns("image") for each in sets])
    return extract_features(list(iter_pixels(joined.select(at_most(max_images, len(joined))))), network)


def set_quality(
    foreheads: datasets.Dataset, real_features: np.ndarray, network: str, max_images: int
) -> dict[str, Any]:
    features = sample_features([foreheads], network, max_images)
    people, images = rows_by_identity(foreheads["identity"][:]), foreheads.select_columns("image")
    mates = (
        [np.asarray(image) for image in images[people[i]]["image"]] for i in at_most(_MOST_IDENTITIES, len(people))
    )
    return {
        "identities": len(people),
        "images": len(foreheads),
        "network": network,
        "scored_images": len(features),
        "real_images": len(real_features),
        "fid": frechet_distance(features, real_features),
        "kernel_distance": kernel_distance(features, real_features),
        **mate_measures(mates),
    }


def evaluate_set(
    folder: str | Path,
    real: str | Path | Sequence[str | Path],
    where: Sequence[str] = (),
    network: str = DINOV2,
    max_images: int = SCORED_IMAGES,
) -> dict[str, Any]:
    """FID, kernel distance, diversity and SSIM. The arguments are those of `fc-diffusers evaluate`."""
    require_at_least(MIN_FID_IMAGES, max_images=max_images)
    real = [real] if isinstance(real, str | Path) else real
    foreheads, references = load_foreheads(folder), load_selected(real, where)
    require_enough_for_fid(len(foreheads), folder)
    require_enough_for_fid(sum(map(len, references)), " with ".join(map(str, real)))
    return set_quality(foreheads, sample_features(references, network, max_images), network, max_images)
