"""SLIC superpixels (Achanta et al., 2012), which OpenCV's main build lacks."""

import numpy as np

# The grey-level difference that counts as much as one segment's width: SLIC's compactness of 10, on 0 to 255.
_COMPACTNESS = 25.5
_ITERATIONS = 2


def segment(image: np.ndarray, segments: int) -> np.ndarray:
    """Label each pixel of a grey image with one of about `segments` compact regions of like brightness."""
    side = max(2, round(segments**0.5))
    y, x = (np.linspace(0, side, length, endpoint=False, dtype=np.float32) for length in image.shape)
    pixels = np.stack(np.broadcast_arrays(y[:, None], x, image / np.float32(_COMPACTNESS))).reshape(3, -1)

    def cells(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return (
            rows.clip(0, side - 1).astype(np.intp)[:, None] * side + columns.clip(0, side - 1).astype(np.intp)
        ).ravel()

    labels = cells(y, x)
    # A pixel chooses among the four segments that started nearest to it.
    candidates = [cells(y + down, x + across) for down in (-0.5, 0.5) for across in (-0.5, 0.5)]
    for _ in range(_ITERATIONS):
        sizes = np.maximum(np.bincount(labels, minlength=side**2), 1)
        centres = np.array([np.bincount(labels, values, side**2) / sizes for values in pixels], np.float32)
        nearest = np.full(len(labels), np.inf, np.float32)
        for candidate in candidates:
            distance = np.square(centres.take(candidate, axis=1) - pixels).sum(axis=0)
            labels = np.where(distance < nearest, candidate, labels)
            nearest = np.minimum(distance, nearest)
    return labels.reshape(image.shape)
