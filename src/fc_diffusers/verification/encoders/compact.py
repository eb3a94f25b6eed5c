"""The paper's kind of verifier, one short embedding an image, small enough to learn from scratch on a CPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fc_diffusers.verification.encoders.base import Encoder
from fc_diffusers.verification.encoders.local import Layers, convolutions

# The deviation of a cell's window, in cells.
_REACH = 0.5


def _windows(places: int, cells: int, device: torch.device) -> Tensor:
    """Each cell's weights on the places along one side: (cells, places)."""
    centres = (torch.arange(places, device=device) + 0.5) * (cells / places)
    distances = centres - (torch.arange(cells, device=device)[:, None] + 0.5)
    return (-0.5 * (distances / _REACH) ** 2).softmax(1)


class CompactEncoder(Encoder):
    """A few convolutions, averaged over a coarse grid and projected. Its cells overlap, so a shift changes them little.

    Args:
        grid: The rows and columns of cells.
    """

    temperature = 0.07

    def __init__(self, in_channels: int, layers: Layers, grid: Sequence[int], embedding_dim: int) -> None:
        super().__init__()
        self.grid, self.layers = grid, convolutions(in_channels, layers)
        self.projection = nn.Linear(layers[-1][0] * grid[0] * grid[1], embedding_dim)
        self.norm = nn.BatchNorm1d(embedding_dim)

    def feature_maps(self, pixels: Tensor) -> Tensor:
        return self.layers(pixels)

    def forward(self, pixels: Tensor) -> Tensor:
        maps = self.layers(pixels)
        down, across = (_windows(*sides, maps.device) for sides in zip(maps.shape[2:], self.grid, strict=True))
        cells = torch.kron(down, across).to(maps.dtype) @ maps.flatten(2).mT
        return self.norm(self.projection(cells.flatten(1)))
