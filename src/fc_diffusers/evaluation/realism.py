"""Distances between two sets of image features."""

import numpy as np

MIN_FID_IMAGES = 40
_BLOCK = 2048


def _kernel_sum(a: np.ndarray, b: np.ndarray) -> float:
    return sum(float(((a[i : i + _BLOCK] @ b.T / a.shape[1] + 1) ** 3).sum()) for i in range(0, len(a), _BLOCK))


def kernel_distance(a: np.ndarray, b: np.ndarray) -> float:
    """Unbiased MMD² with the kernel (a·b/d + 1)³. It is near 0 for two samples of one distribution, of any size."""
    if min(len(a), len(b)) < 2:
        raise ValueError(f"the kernel distance needs 2 images in each set, and these have {len(a)} and {len(b)}")

    def within(x: np.ndarray) -> float:
        diagonal = float(((np.square(x).mean(axis=1) + 1) ** 3).sum())
        return (_kernel_sum(x, x) - diagonal) / (len(x) * (len(x) - 1))

    return within(a) + within(b) - 2 * _kernel_sum(a, b) / (len(a) * len(b))


def require_enough_for_fid(count: int, what: object) -> None:
    if count < MIN_FID_IMAGES:
        raise ValueError(f"too few images for FID: it needs {MIN_FID_IMAGES} on each side, and {what} has {count}")


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """FID, given features. It is biased upward in small sets, so compare only figures from equal numbers of images."""
    require_enough_for_fid(min(len(a), len(b)), "one set")
    # With covariances RᵀR and SᵀS, the trace of their product's root is the nuclear norm of R·Sᵀ. That holds for
    # singular covariances too, where a matrix square root goes wrong.
    r, s = (np.asarray(np.linalg.qr((x - x.mean(axis=0)) / np.sqrt(len(x) - 1), mode="r")) for x in (a, b))
    spread = np.square(r).sum() + np.square(s).sum() - 2 * np.linalg.norm(r @ s.T, "nuc")
    return float(np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + spread)
