"""Scores that mean the same for everybody.

Some photos score high against anyone: deep creases all run the same way, and so does the grain of a poor camera. A
photo's *level* is the mean of its best few scores against a cohort of strangers, and a pair's score becomes

    similarity − (level of one photo + level of the other) / 2

The level is found once, when a photo is encoded, and its template carries it.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fc_diffusers.verification.matchers import Matcher

_BEST_SHARE, _STAMP_BYTES, _LARGEST = 0.05, 6, 127


class Cohort(nn.Module):
    """The strangers' templates, stored in 8 bits. It is also the `Matcher` of the templates that it has `levelled`.

    Those are flat: the encoder's numbers, the level, and a stamp of the verifier that made them.

    Args:
        shape: Of the batch of the strangers' templates.
        matcher: The encoder's.
    """

    dimensions = 2
    templates: Tensor
    scales: Tensor
    stamp: Tensor

    def __init__(self, shape: Sequence[int], matcher: Matcher) -> None:
        super().__init__()
        self.matcher, self.block = matcher, matcher.block
        self.register_buffer("templates", torch.zeros(tuple(shape), dtype=torch.int8))
        self.register_buffer("scales", torch.zeros(shape[0], *[1] * (len(shape) - 1)))
        self.register_buffer("stamp", torch.zeros(_STAMP_BYTES, dtype=torch.uint8))

    def hold(self, templates: Tensor) -> None:
        self.scales.copy_(templates.abs().amax(tuple(range(1, templates.ndim)), keepdim=True) / _LARGEST)
        self.templates.copy_((templates / self.scales.clamp(min=1e-12)).round())

    def sign(self, fingerprint: str) -> None:
        self.stamp.copy_(torch.tensor([*bytes.fromhex(fingerprint)[:_STAMP_BYTES]]))

    def levelled(self, templates: Tensor) -> Tensor:
        scores = self.matcher(templates, self.templates * self.scales.float())
        levels = scores.topk(math.ceil(_BEST_SHARE * len(self.templates))).values.mean(1, keepdim=True)
        flat = templates.flatten(1)
        # A blank photo scores nothing, against the cohort too, and must not pass for that.
        levels[~flat.any(1)] = 1
        return torch.cat([flat, levels, self.stamp.expand(len(flat), -1)], dim=1)

    def made(self, templates: Tensor) -> bool:
        """Whether these are a batch that `levelled` gave."""
        length = self.templates[0].numel() + 1 + _STAMP_BYTES
        return templates.shape[1:] == (length,) and bool((templates[:, -_STAMP_BYTES:] == self.stamp).all())

    def forward(self, probes: Tensor, gallery: Tensor) -> Tensor:
        level = -1 - _STAMP_BYTES
        own = (side[:, :level].unflatten(1, self.templates.shape[1:]) for side in (probes, gallery))
        return self.matcher(*own) - (probes[:, level, None] + gallery[:, level]) / 2
