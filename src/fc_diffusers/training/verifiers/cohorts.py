"""The strangers that a verifier's scores are levelled against, and the creased ones that its threshold must reject."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fc_diffusers.defaults import EDGE2FC_MODEL
from fc_diffusers.hub.checkpoints import BUNDLED
from fc_diffusers.hub.provenance import Provenance
from fc_diffusers.imaging.faults import blurred, by_phone
from fc_diffusers.runtime.seeds import derive_rng, derive_seed
from fc_diffusers.synthesis.stream import ForeheadStream
from fc_diffusers.training.augment import turn_head

_SIZE, _CREASED_STRANGERS = 120, 100
# In turn, a cohort's images are of these kinds.
_KINDS = ("deep", "relaxed", "deep", "deep", "turned", "deep", "phone", "deep", "phone", "deep", "phone", "blurred")


def _draw(count: int, purpose: str, preset: str = "default") -> list[np.ndarray]:
    """Each purpose has its own people, who are in no user's set."""
    return [
        row["image"]
        for row in ForeheadStream(
            count, 1, derive_seed(purpose), transform=np.asarray, preset=preset, rank=0, world_size=1
        )
    ]


def _with_faults(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    rng, cohort = derive_rng("cohort"), []
    for index, image in enumerate(images):
        kind = _KINDS[index % len(_KINDS)]
        seen = image if kind in ("deep", "relaxed") else turn_head(image, rng)
        if kind == "blurred":
            seen = blurred(seen, *[rng.uniform(1, 2) / 64] * 2)
        cohort.append(by_phone(seen, rng, 0.7) if kind == "phone" else seen)
    return cohort


@cache
def synthetic_cohort() -> list[np.ndarray]:
    """It holds no real person, so a verifier that stores it can be published."""
    is_deep = [_KINDS[index % len(_KINDS)] == "deep" for index in range(_SIZE)]
    deep, relaxed = _draw(sum(is_deep), "cohort"), _draw(_SIZE - sum(is_deep), "cohort", "fitted")
    return _with_faults([(deep if each else relaxed).pop() for each in is_deep])


def real_cohort(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same faults on real people, as a control. A verifier that holds them must never be saved."""
    chosen = np.resize(derive_rng("cohort").permutation(len(images)), _SIZE).tolist()
    return _with_faults([images[index] for index in chosen])


@cache
def creased_strangers() -> list[np.ndarray]:
    return _draw(_CREASED_STRANGERS, "creased strangers")


def cohort_credits() -> Provenance:
    """Its generator's. No weight learns from a cohort, so that generator's photos can still test the verifier."""
    return Provenance(credits=Provenance.read(BUNDLED / EDGE2FC_MODEL).credits)
