"""What a denoiser is told about the image that it should make. Training and sampling both come through here."""

from dataclasses import dataclass, replace

import torch
from diffusers import ModelMixin
from torch import Tensor
from torch.nn import functional as F

from fc_diffusers.models.spectrum import TEXTURE
from fc_diffusers.schedulers.bbdm import BBDMScheduler

# `Condition.skin_labels`, and one flag.
CLASS_DIM = TEXTURE.stop + 1


def with_margins(planes: Tensor, margins: tuple[int, int]) -> Tensor:
    return F.pad(planes, (margins[1], margins[1], margins[0], margins[0]), "reflect")


@dataclass(frozen=True)
class Condition:
    """A batch's conditions, as a codec made them. Slicing it gives part of the batch.

    Attributes:
        source: y, the end of the bridge that sampling starts from: (B, 3, H, W).
        planes: What the denoiser reads beside the state, such as the prompt and the light: (B, C, H, W).
        appearance: Tone, texture and light, which the codec needs to decode: (B, A). Pixels need none, so A is 0.
        skin_labels: Tone and texture as the denoiser reads them: (B, 18), or (B, 0) likewise.
        baseline: If given, the denoiser adds to this, and so need not draw it: (B, 3, H, W).
    """

    source: Tensor
    planes: Tensor
    appearance: Tensor
    skin_labels: Tensor
    baseline: Tensor | None = None

    def __getitem__(self, part: slice) -> Condition:
        return replace(self, **{name: value[part] for name, value in vars(self).items() if value is not None})

    def with_margins(self, margins: tuple[int, int]) -> Condition:
        planes = {name: value for name, value in vars(self).items() if value is not None and value.ndim == 4}
        return replace(self, **{name: with_margins(value, margins) for name, value in planes.items()})

    def class_labels(self, single_pass: bool) -> Tensor | None:
        """The flag says that this pass must finish the image, so that a mean of all likely images will not do."""
        return F.pad(self.skin_labels, (0, 1), value=float(single_pass)) if self.skin_labels.shape[1] else None

    def predict(self, unet: ModelMixin, scaled_state: Tensor, timestep: Tensor, single_pass: bool = False) -> Tensor:
        """The denoiser's output under these conditions, in float32 whatever the denoiser's type."""
        inputs = torch.cat([scaled_state, self.planes], dim=1).to(next(unet.parameters()).dtype)
        return unet(inputs, timestep.to(inputs.device), class_labels=self.class_labels(single_pass)).sample.float()

    def predict_on_bridge(
        self, unet: ModelMixin, scheduler: BBDMScheduler, state: Tensor, timestep: Tensor, single_pass: bool = False
    ) -> Tensor:
        """From a state of the bridge to the prediction that `scheduler.step` takes."""
        output = self.predict(unet, scheduler.scale_model_input(state, timestep, self.source), timestep, single_pass)
        return output if self.baseline is None else scheduler.with_baseline(output, timestep, self.baseline)
