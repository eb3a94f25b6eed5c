"""A set's quality: the paper's Table 3, the kernel distance, and the identity audit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from fc_diffusers.checks import require_at_least
from fc_diffusers.data.foreheads import iter_pixels, load_foreheads, load_selected
from fc_diffusers.data.people import People
from fc_diffusers.data.sets import is_generated
from fc_diffusers.defaults import AUDITED_IDENTITIES, DINOV2, SCORED_IMAGES, VERIFIER_MODEL
from fc_diffusers.evaluation.audit import audit_identities
from fc_diffusers.evaluation.audit_report import attach_to_card, save_plot
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.mates import mate_measures, rows_by_identity
from fc_diffusers.evaluation.realism import MIN_FID_IMAGES, frechet_distance, kernel_distance, require_enough_for_fid
from fc_diffusers.evaluation.sampling import at_most
from fc_diffusers.hub.checkpoints import public_name
from fc_diffusers.models.precision import best_device
from fc_diffusers.models.verifier import ForeheadVerifier

# Means over more identities than this no longer change in the digits that we print.
_MOST_IDENTITIES = 2000

Folders = str | Path | Sequence[str | Path]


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
        "network": public_name(network),
        "scored_images": len(features),
        "real_images": len(real_features),
        "fid": frechet_distance(features, real_features),
        "kernel_distance": kernel_distance(features, real_features),
        **mate_measures(mates),
    }


def evaluate_set(
    folder: str | Path,
    real: Folders,
    training: Folders = (),
    where: Sequence[str] = (),
    network: str = DINOV2,
    max_images: int = SCORED_IMAGES,
    verifier: str | Path = VERIFIER_MODEL,
    max_identities: int = AUDITED_IDENTITIES,
    plot: str | Path | None = None,
) -> dict[str, Any]:
    """FID, kernel distance, diversity, SSIM and the identity audit. A generated set gets them on its card.

    The arguments are those of `fc-diffusers evaluate`.
    """
    require_at_least(MIN_FID_IMAGES, max_images=max_images)
    require_at_least(2, max_identities=max_identities)
    folder = Path(folder).expanduser()
    real, training = ([each] if isinstance(each, str | Path) else each for each in (real, training))
    foreheads, references = load_foreheads(folder), load_selected(real, where)
    require_enough_for_fid(len(foreheads), folder)
    require_enough_for_fid(sum(map(len, references)), " with ".join(map(str, real)))
    if len(set(foreheads["identity"][:])) < 2:
        raise ValueError(f"{folder} has only one identity, and the audit needs at least two")
    judge = ForeheadVerifier.from_pretrained(verifier).to(best_device())
    if judge.config.threshold is None:
        raise ValueError(f"{verifier} has no threshold: train_verifier.py calibrates one")

    results = set_quality(foreheads, sample_features(references, network, max_images), network, max_images)
    audit = audit_identities(foreheads, People.load(real), People.load(training), judge, max_identities)
    results |= {"verifier": public_name(verifier), "audit": audit.summary()}
    if plot is not None:
        save_plot(audit, Path(plot))
    if is_generated(folder):
        attach_to_card(folder, results, audit)
    return results
