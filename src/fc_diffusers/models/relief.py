"""Creases as a relief, and the light and shadow that it throws.

A crease map, blurred at three scales, gives the shapes of a fold: a thin valley, its shoulders, and the soft bulges
between folds. A *profile* weighs them twice, once for the hollows, which are dark in any light, and once for the
height, whose slopes are lit on one side and shadowed on the other:

    shading = hollows + light · ∇height
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn

from fc_diffusers.creases.edges import FULL_DEPTH
from fc_diffusers.hub.mixin import Component
from fc_diffusers.models.spectrum import SkinSpectrum
from fc_diffusers.runtime.checks import require_readable_version
from fc_diffusers.runtime.seeds import derive_rng

RELIEF_VERSION = 2
# The parts of a profile. The tint is how much of each chroma goes with the luminance: valleys are red.
HOLLOWS, HEIGHT, TINT = slice(0, 3), slice(3, 6), slice(6, 8)
# For photos that have no creases.
_USUAL_PROFILE = (2.7, 2.2, 2.5, -0.3, 1.0, 1.1, -0.35, -0.05)
_USUAL_DEVIATIONS = (0.4, 1.0, 1.5, 0.4, 1.2, 1.5, 0.15, 0.05)
# Deviations of the blurs, in image heights.
_SCALES = (0, 0.028, 0.07, 0.19)
# The root mean square of a map up to which its depths are taken as they are. Edge maps are all at full depth.
_MOST_INK = 0.16
_TINT_SHARE = 0.4
# Neighbouring pixels of skin are alike, so a photo tells less of its profile than its size suggests.
_PIXELS_PER_OBSERVATION = 12


class Relief(NamedTuple):
    """Planes of (B, 1, H, W), in log brightness."""

    hollows: Tensor
    height: Tensor

    @property
    def shading(self) -> Tensor:
        """Under the light of the training photos."""
        return self.hollows + slope(self.height, 2)


def slope(height: Tensor, axis: int) -> Tensor:
    return torch.gradient(height, dim=axis)[0]


@cache
def _shapes(spectrum: SkinSpectrum) -> Tensor:
    """What each weight of a profile does to each wave of a map: (6, H, W)."""
    sigmas = [scale * spectrum.frame_height for scale in _SCALES]
    blurs = torch.stack([(-0.5 * (math.pi * sigma * spectrum.true_frequency) ** 2).exp() for sigma in sigmas])
    heights = [blur * max(sigma, spectrum.frame_height / 64) for blur, sigma in zip(blurs[:3], sigmas, strict=False)]
    return FULL_DEPTH * torch.cat([blurs.diff(dim=0), torch.stack(heights)])


def depths_of(maps: Tensor) -> Tensor:
    """Maps as depths that skin can have."""
    ink = maps.square().mean((2, 3), keepdim=True) / _MOST_INK**2
    return maps * (1 + ink**2) ** -0.25


def relief_of(spectrum: SkinSpectrum, maps: Tensor, profiles: Tensor) -> Relief:
    waves, shapes = spectrum.to_waves(depths_of(maps)), _shapes(spectrum)
    gains = (torch.tensordot(profiles[:, part], shapes[part], 1)[:, None] for part in (HOLLOWS, HEIGHT))
    return Relief(*(spectrum.to_planes(waves * gain) for gain in gains))


def colour_of(profiles: Tensor) -> Tensor:
    """What a unit of shading adds to luminance and the two chromas: (B, 3, 1, 1)."""
    return math.sqrt(3) * nn.functional.pad(profiles[:, TINT], (1, 0), value=1)[..., None, None]


class ReliefModel(Component, ModelMixin, ConfigMixin):
    """A Gaussian over profiles. It knows nothing of skin tone, so that every tone gets the same folds.

    Args:
        version: How photos are taken of the relief. From 2, focus, glints and light change colour along with
            brightness, and a mate's passing texture is quilted (see `grain`).
    """

    @register_to_config
    def __init__(self, version: int = 1) -> None:
        super().__init__()
        require_readable_version(version, RELIEF_VERSION, "this generator's relief")
        self.mean = nn.Parameter(torch.tensor(_USUAL_PROFILE), requires_grad=False)
        self.factor = nn.Parameter(torch.tensor(_USUAL_DEVIATIONS).diag(), requires_grad=False)

    @property
    def changed_channels(self) -> slice:
        """Of luminance and the two chromas, those that focus, glints and light change."""
        return slice(3 if self.quilts_grain else 1)

    @property
    def quilts_grain(self) -> bool:
        return self.config.version > 1

    def draw(self, seeds: Sequence[int]) -> Tensor:
        latents = np.stack([derive_rng(seed, "profile").standard_normal(TINT.stop) for seed in seeds]).clip(-2, 2)
        return self.mean.float() + torch.from_numpy(latents).to(self.device, torch.float32) @ self.factor.float().T

    def describe(self, spectrum: SkinSpectrum, detail: Tensor, appearance: Tensor, maps: Tensor) -> Tensor:
        """The likeliest profile of each photo, given as its `detail`, whose creases are `maps`."""
        amplitude = spectrum.amplitude(appearance, channels=1)
        shapes = spectrum.to_planes(spectrum.to_waves(depths_of(maps)) * _shapes(spectrum))
        shapes = torch.cat([shapes[:, HOLLOWS], slope(shapes[:, HEIGHT], 2)], dim=1)
        shapes = (spectrum.without_field(spectrum.to_waves(shapes)) * math.sqrt(3) / amplitude).flatten(2)
        # Every channel in the units of the luminance.
        seen = (spectrum.to_waves(detail) * spectrum.amplitude(appearance) / amplitude).flatten(2)
        mean, prior = self.mean.float(), _PIXELS_PER_OBSERVATION * self.mean.new_tensor(_USUAL_DEVIATIONS).float() ** -2
        weights = slice(HEIGHT.stop)
        gram = shapes @ shapes.mT + prior[weights].diag()
        evidence = (shapes @ seen[:, :1].mT)[..., 0] + (prior * mean)[weights]
        profiles = torch.linalg.solve(gram.cpu(), evidence.cpu()).to(detail.device)
        shading = profiles[:, None] @ shapes
        tint = ((shading * seen[:, 1:]).sum(2) + (prior * mean)[TINT]) / (shading.square().sum(2) + prior[TINT])
        return torch.cat([profiles, tint], dim=1)

    def fit(self, described: Iterable[Tensor], weights: np.ndarray) -> ReliefModel:
        """To profiles from `describe`. The model's present values count as two photos of full weight."""
        profiles, weights = torch.cat([*described]).cpu().double().numpy(), weights + 1e-9
        profiles = profiles.clip(*np.quantile(profiles, (0.01, 0.99), axis=0))
        trust, factor = weights.sum() / (weights.sum() + 2), self.factor.cpu().double().numpy()
        spread = np.cov(profiles.T, aweights=weights, bias=True)
        self.mean.lerp_(torch.from_numpy(np.average(profiles, 0, weights)).to(self.mean), trust)
        self.factor.copy_(torch.from_numpy(np.linalg.cholesky(trust * spread + (1 - trust) * factor @ factor.T)))
        # A photo's tint is mostly its camera's, and other skin cannot wear it.
        self.factor[TINT] *= _TINT_SHARE
        return self
