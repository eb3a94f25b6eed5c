"""Choosing part of a large set, the same part every time."""

import numpy as np

from fc_diffusers.creases.seeds import derive_rng


def at_most(count: int, total: int) -> np.ndarray:
    return np.sort(derive_rng("sample").permutation(total)[:count])
