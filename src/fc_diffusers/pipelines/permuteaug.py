"""PermuteAug (Tandon et al., IJCB 2024), the paper's baseline: a bridge from one photo to another of its person."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from diffusers import ImagePipelineOutput
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from fc_diffusers.imaging.photos import Photo, as_batch, as_pixels
from fc_diffusers.imaging.pixels import resize
from fc_diffusers.imaging.tensors import to_tensor
from fc_diffusers.models.codecs import DetailCodec
from fc_diffusers.models.condition import Condition
from fc_diffusers.models.crease_unet import CreaseUNet
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.models.spectrum import LIGHT
from fc_diffusers.pipelines.base import BundledPipeline, StepCallback
from fc_diffusers.pipelines.calls import check_latents, convert, draw_seeds, seeded, start_bridge
from fc_diffusers.runtime.checks import require_at_least
from fc_diffusers.schedulers.bbdm import BBDMScheduler, Generators

_BATCH = 16


class PermuteAugPipeline(BundledPipeline):
    """Makes mates of a forehead. They keep its tone and texture strength; each gets the light of some other pose."""

    model_cpu_offload_seq = "unet"
    _exclude_from_cpu_offload: ClassVar = ["skin"]

    def __init__(
        self,
        unet: CreaseUNet,
        scheduler: BBDMScheduler,
        skin: SkinModel,
        num_inference_steps: int | None = None,
        data_credit: str | None = None,
        format_version: int = 1,
    ) -> None:
        super().__init__()
        self.register_modules(unet=unet, scheduler=scheduler, skin=skin)
        self.require_denoiser(9)
        self.register_settings(
            {"num_inference_steps": 1, "data_credit": ""},
            num_inference_steps=num_inference_steps,
            data_credit=data_credit,
            format_version=format_version,
        )

    @torch.no_grad()
    def __call__(
        self,
        photos: Photo | Sequence[Photo],
        num_inference_steps: int | None = None,
        num_images_per_prompt: int = 1,
        generator: Generators = None,
        output_type: str = "pil",
        return_dict: bool = True,
        latents: Tensor | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
    ) -> ImagePipelineOutput | tuple[Any]:
        """A photo's mates are adjacent in the output. The other arguments are those of `Edge2FCPipeline`."""
        require_at_least(1, num_images_per_prompt=num_images_per_prompt)
        standardized = (self.standardize(as_pixels(photo)) for photo in as_batch(photos))
        sources = [photo for photo in standardized for _ in range(num_images_per_prompt)]
        if not sources:
            raise ValueError("there are no photos")
        self.check_callback(callback_on_step_end_tensor_inputs)
        check_latents(latents, (len(sources), 3, *sources[0].shape[:2]))
        seeds = draw_seeds(generator, len(sources))
        steps = self.config.num_inference_steps if num_inference_steps is None else num_inference_steps

        batches = []
        for part in self.batches(len(sources), _BATCH):
            condition, generators = self._prepare(sources[part], seeds[part]), seeded(seeds[part])
            noise = randn_tensor(condition.source.shape, generators, condition.source.device)
            scheduler = start_bridge(self.scheduler, steps)
            state = scheduler.initial_sample(condition.source, noise if latents is None else latents[part].to(noise))
            for step, timestep in enumerate(scheduler.timesteps):
                output = condition.predict_on_bridge(self.unet, scheduler, state, timestep, single_pass=steps == 1)
                state = scheduler.step(output, timestep, state, condition.source, generators)[0]
                state = self.after_step(callback_on_step_end, step, timestep, state)
            batches.append(convert(self.codec.decode(state, condition.appearance), output_type))
        return self.finish(batches, output_type, return_dict)

    @property
    def codec(self) -> DetailCodec:
        return DetailCodec(self.skin)

    def standardize(self, photo: np.ndarray) -> np.ndarray:
        photo = photo if photo.ndim == 3 else np.dstack([photo] * 3)
        return resize(photo, self.skin.config.height, self.skin.config.width)

    def _prepare(self, photos: Sequence[np.ndarray], seeds: Sequence[int]) -> Condition:
        sources = to_tensor(photos, self._execution_device)
        appearance = self.codec.describe(sources)
        tones = [tuple(photo.mean(axis=(0, 1)).round().astype(int).tolist()) for photo in photos]
        appearance[:, LIGHT] = self.codec.draw(seeds, tones)[:, LIGHT]
        return self.codec.from_photos(sources, appearance)
