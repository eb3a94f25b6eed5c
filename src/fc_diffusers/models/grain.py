"""A mate's passing texture, made from the same skin, so that it costs no pass of the network.

Each function gives, for each of `rows`, what to add to that surface's detail to replace the share `fresh` of its
texture. The folds keep their own.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from fc_diffusers.models.surface import Surface

# In image heights: the side of a tile, and how far down and across its skin may come from.
_TILE, _REACH = 1 / 4, (0.11, 0.165)
_LEAST_REACH_SHARE = 0.6


@cache
def _tilings(height: int, width: int, side: int, device: torch.device) -> tuple[Tensor, Tensor, int]:
    """Two staggered tilings: each pixel's tile and its weight in each, (2, H·W), and the count of tiles."""
    places = np.indices((height, width)).reshape(2, -1) + np.array([0, side // 2])[:, None, None]
    down, across = height // side + 2, width // side + 2
    tiles = (places[:, 0] // side + [[0], [down]]) * across + places[:, 1] // side
    weights = np.square(np.sin(math.pi * (places + 0.5) / side)).prod(1)
    shares = torch.tensor(weights / weights.sum(0), dtype=torch.float32, device=device)
    return torch.tensor(tiles, device=device), shares, 2 * down * across


def quilted(surface: Surface, rows: list[int], fresh: float, rngs: Sequence[np.random.Generator]) -> Tensor:
    """Each tile takes skin from close by, which lies under the same light, in a direction of its own."""
    texture, frame = surface.texture, surface.codec.canvas.frame_height
    height, width = texture.shape[2:]
    tiles, weights, count = _tilings(height, width, round(_TILE * frame), texture.device)
    turns, lengths = np.stack([rng.random((2, count)) for rng in rngs], axis=1)
    steps = frame * (_LEAST_REACH_SHARE + (1 - _LEAST_REACH_SHARE) * lengths) * np.exp(2j * math.pi * turns)
    offsets = torch.from_numpy((_REACH[0] * steps.imag).round() * width + (_REACH[1] * steps.real).round()).long()
    pixels = torch.arange(height * width, device=texture.device)
    origins = offsets.to(texture.device)[:, tiles].add_(pixels).clamp_(0, len(pixels) - 1).flatten(1)

    own = torch.cat([texture, surface.openness], dim=1).flatten(2)[rows]
    moved = own.gather(2, origins[:, None].expand(-1, 4, -1)).unflatten(2, (2, -1))
    shares = moved[:, 3:] * own[:, 3:, None] * (fresh * weights)
    kept = (1 - shares.sum(2)).relu_().sqrt_()
    return (moved[:, :3] * shares.sqrt_()).sum(2).addcmul_(own[:, :3], kept - 1).unflatten(2, (height, width))


def mirrored(surface: Surface, rows: list[int], fresh: float, rngs: Sequence[np.random.Generator]) -> Tensor:
    """The whole skin, mirrored and moved, and made rough where the old was: for a relief of version 1."""
    texture, reach = surface.texture, np.array(surface.codec.margins) // 2 + 4
    power = F.avg_pool2d(F.avg_pool2d(texture[:, :1].square(), 4), 5, 1, 2, count_include_pad=False)
    roughness = F.interpolate(power.sqrt_().add_(1e-6), texture.shape[2:], mode="bilinear")
    even = torch.cat([texture / roughness, surface.openness], dim=1).flip(3)
    shifts = (rng.integers(-reach, reach + 1).tolist() for rng in rngs)
    moved = torch.stack([even[row].roll(shift, (1, 2)) for row, shift in zip(rows, shifts, strict=True)])
    share = surface.openness[rows].mul_(moved[:, 3:]).mul_(fresh)
    new = moved[:, :3] * share.sqrt().mul_(roughness[rows])
    return new.addcmul_(texture[rows], (1 - share).sqrt_().sub_(1))
