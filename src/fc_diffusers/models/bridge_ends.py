"""Images to the tensors at a bridge's two ends, and back. Training and sampling both come through here."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import torch
from diffusers import ModelMixin
from torch import Tensor
from torch.nn import functional as F

from fc_diffusers.creases.edges import FULL_DEPTH
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.models.spectrum import TEXTURE
from fc_diffusers.schedulers.bbdm import BBDMScheduler, Generators

CLASS_DIM = TEXTURE.stop + 1
# Deep creases are many times stronger than skin texture; this brings them near unit size.
_CREASE_SCALE = 0.25


def to_tensor(images: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Tensor:
    """Grey or RGB uint8 images of one size, as (B, C, H, W) floats in [0, 1]."""
    batch = torch.from_numpy(np.stack(images)).to(device)
    return (batch[:, None] if batch.ndim == 3 else batch.permute(0, 3, 1, 2)) / 255


@dataclass
class BridgeEnds:
    """A batch's source end, and all else that the denoiser sees besides the state.

    With a `skin` model the bridge runs on detail (see `spectrum`). Without, it runs on pixels, as in the paper.
    """

    source: Tensor
    planes: Tensor
    skin: SkinModel | None = None
    appearance: Tensor | None = None

    @classmethod
    def from_prompts(cls, prompts: Tensor, skin: SkinModel | None, appearance: Tensor | None) -> "BridgeEnds":
        """`prompts` is (B, 1, H, W) in [0, 1]."""
        if skin is None or appearance is None:
            source = (2 * prompts - 1).expand(-1, 3, -1, -1)
            return cls(source, source)
        spectrum = skin.spectrum
        waves = spectrum.to_waves(prompts) / spectrum.amplitude(appearance, channels=1)
        valleys = spectrum.to_planes(waves) * (-FULL_DEPTH * 3**0.5 * _CREASE_SCALE)
        planes = torch.cat([valleys, 2 * prompts.sqrt(), _light_planes(skin, appearance)], dim=1)
        return cls(F.pad(valleys, (0, 0, 0, 0, 0, 2)), planes, skin, appearance)

    @classmethod
    def from_photos(cls, photos: Tensor, skin: SkinModel, appearance: Tensor) -> "BridgeEnds":
        """From the detail of `photos`, to other photos that have `appearance`."""
        source = skin.spectrum.detail(photos, skin.spectrum.describe(photos))
        return cls(source, torch.cat([source, _light_planes(skin, appearance)], dim=1), skin, appearance)

    @classmethod
    def from_appearance(cls, skin: SkinModel, appearance: Tensor) -> "BridgeEnds":
        """No source at all, for a plain diffusion model."""
        planes = _light_planes(skin, appearance)
        return cls(torch.zeros_like(planes), planes, skin, appearance)

    def first(self, count: int) -> "BridgeEnds":
        appearance = None if self.appearance is None else self.appearance[:count]
        return BridgeEnds(self.source[:count], self.planes[:count], self.skin, appearance)

    def encode(self, photos: Tensor) -> Tensor:
        """x₀ for photos in [0, 1]."""
        if self.skin is None or self.appearance is None:
            return 2 * photos - 1
        return self.skin.spectrum.detail(photos, self.appearance)

    def decode(self, original: Tensor) -> Tensor:
        """Photos in [0, 1] for x₀."""
        if self.skin is None or self.appearance is None:
            return ((original + 1) / 2).clamp(0, 1)
        return self.skin.spectrum.compose(original, self.appearance).clamp(0, 1)

    def class_labels(self, single_pass: bool) -> Tensor | None:
        """Tone and texture, and whether this pass must finish the image: then a mean of all images will not do."""
        if self.skin is None or self.appearance is None:
            return None
        return F.pad(self.skin.centred(self.appearance), (0, 1), value=float(single_pass))

    def run(self, unet: ModelMixin, scaled_state: Tensor, timestep: Tensor, single_pass: bool = False) -> Tensor:
        """The denoiser's output, in float32 whatever the denoiser's type."""
        inputs = torch.cat([scaled_state, self.planes], dim=1).to(next(unet.parameters()).dtype)
        return unet(inputs, timestep.to(inputs.device), class_labels=self.class_labels(single_pass)).sample.float()

    def cross(
        self, unet: ModelMixin, scheduler: BBDMScheduler, steps: int, noise: Tensor, generator: Generators
    ) -> Tensor:
        """Sample x₀."""
        scheduler = copy(scheduler)  # a scheduler holds one run's state, and threads share it
        scheduler.set_timesteps(steps)
        state = scheduler.initial_sample(self.source, noise)
        for timestep in scheduler.timesteps:
            output = self.run(unet, scheduler.scale_model_input(state, timestep, self.source), timestep, steps == 1)
            state, _ = scheduler.step(output, timestep, state, self.source, generator, return_dict=False)
        return state


def _light_planes(skin: SkinModel, appearance: Tensor) -> Tensor:
    waves = skin.spectrum.field_waves(appearance)
    waves[..., 0, 0] = 0  # the tone
    return 4 * skin.spectrum.to_planes(waves)
