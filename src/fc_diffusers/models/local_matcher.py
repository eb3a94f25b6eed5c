"""A verifier that searches for alignment: patches of one image look for their best place in the other."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# In descriptors, which are 4 pixels apart.
_PATCH_ROWS, _PATCH_COLUMNS, _PATCHES = 12, 6, 7
_REACH_ROWS, _REACH_COLUMNS = 4, 5


class Descriptors(nn.Module):
    def __init__(self, in_channels: int, descriptor_dim: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels, out_channels, kernel, stride in (
            (in_channels, 32, 5, 2),
            (32, 32, 3, 1),
            (32, 64, 3, 2),
            (64, 64, 3, 1),
        ):
            conv = nn.Conv2d(channels, out_channels, kernel, stride, kernel // 2, bias=False)
            layers += [conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(
            *layers, nn.Conv2d(64, descriptor_dim, 3, padding=1, bias=False), nn.BatchNorm2d(descriptor_dim)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Unit descriptors, (B, D, H/4, W/4)."""
        return F.normalize(self.layers(pixels).float())

    def feature_maps(self, pixels: Tensor) -> Tensor:
        return self.layers[:-2](pixels)


class LocalNetwork(Descriptors):
    @staticmethod
    def match(probes: Tensor, gallery: Tensor) -> Tensor:
        """The root mean square cosine of best-placed patches, taken both ways: (probes, gallery).

        Squaring lets the patches that match outweigh those under hair, or on the far side of a turned head.
        """
        return ((_search(gallery, probes) + _search(probes, gallery).T) / 2).clamp(min=1e-6).sqrt()


def _search(sources: Tensor, targets: Tensor) -> Tensor:
    """(targets, sources). With patches as a convolution's filters, one call tries every shift of every pair.

    Skin does not tear, so neighbouring patches may differ in shift by one descriptor at most. Dynamic programming
    finds the best such chain.
    """
    top = (sources.shape[2] - _PATCH_ROWS) // 2
    first = (sources.shape[3] - _PATCHES * _PATCH_COLUMNS) // 2
    # Outer patches may look past the edge, where they find nothing.
    targets = F.pad(targets, (_REACH_COLUMNS, _REACH_COLUMNS, _REACH_ROWS, _REACH_ROWS))
    rows, best = slice(top, top + _PATCH_ROWS + 2 * _REACH_ROWS), None
    for left in range(first, first + _PATCHES * _PATCH_COLUMNS, _PATCH_COLUMNS):
        patches = sources[..., top : top + _PATCH_ROWS, left : left + _PATCH_COLUMNS] / (_PATCH_ROWS * _PATCH_COLUMNS)
        regions = targets[..., rows, left : left + _PATCH_COLUMNS + 2 * _REACH_COLUMNS]
        cosines = F.conv2d(regions.contiguous(memory_format=torch.channels_last), patches).float()
        best = cosines * cosines.abs() if best is None else F.max_pool2d(best, 3, 1, 1).addcmul(cosines, cosines.abs())
    assert best is not None
    return best.amax((2, 3)) / _PATCHES
