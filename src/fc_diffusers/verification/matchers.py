"""From two batches of templates to the similarity of every pair."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

_PATCHES = 7


class Matcher(Protocol):
    """Scores templates.

    Attributes:
        dimensions: Those of a batch of templates.
        block: How many templates a side to match at once.
    """

    dimensions: int
    block: int

    def __call__(self, probes: Tensor, gallery: Tensor) -> Tensor:
        """Similarities, (probes, gallery). Training differentiates through them."""


class CosineMatcher:
    """For embeddings, (B, D)."""

    dimensions, block = 2, 4096

    def __call__(self, probes: Tensor, gallery: Tensor) -> Tensor:
        return (F.normalize(probes) @ F.normalize(gallery).T).float()


class PatchMatcher:
    """For maps of descriptors, (B, D, H, W): seven patches of each search the other for their best places.

    The score is the root mean square of the patches' cosines, taken both ways. Squaring lets the patches that match
    outweigh those under hair, or on the far side of a turned head.
    """

    dimensions, block = 4, 192

    def __call__(self, probes: Tensor, gallery: Tensor) -> Tensor:
        return ((_search(gallery, probes) + _search(probes, gallery).T) / 2).clamp(min=1e-6).sqrt()


def _search(sources: Tensor, targets: Tensor) -> Tensor:
    """(targets, sources). With patches as a convolution's filters, one call tries every shift of every pair.

    Skin does not tear, so neighbouring patches may differ only a little in shift. Dynamic programming finds the best
    such chain. All lengths are shares of the map: at 16×48, patches are 12×6, and reach 4 rows and 5 columns.
    """
    height, width = sources.shape[2:]
    rows, columns, reach_rows, reach_columns = 3 * height // 4, width // 8, height // 4, round(5 * width / 48)
    slack = max(1, round(height / 16)), max(1, round(width / 48))
    top, first = (height - rows) // 2, (width - _PATCHES * columns) // 2
    # Outer patches may look past the edge, where they find nothing.
    targets, best = F.pad(targets, (reach_columns, reach_columns, reach_rows, reach_rows)), None
    for left in range(first, first + _PATCHES * columns, columns):
        patches = sources[..., top : top + rows, left : left + columns] / (rows * columns)
        regions = targets[..., top : top + rows + 2 * reach_rows, left : left + columns + 2 * reach_columns]
        cosines = F.conv2d(regions.contiguous(memory_format=torch.channels_last), patches).float()
        if best is None:
            best = cosines * cosines.abs()
        else:
            best = F.max_pool2d(best, [2 * each + 1 for each in slack], 1, slack).addcmul(cosines, cosines.abs())
    assert best is not None
    return best.amax((2, 3)) / _PATCHES
