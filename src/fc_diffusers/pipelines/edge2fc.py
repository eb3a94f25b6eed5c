"""Edge2FC: crease prompts to photographs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import torch
from diffusers import ImagePipelineOutput, UNet2DModel
from torch import Tensor

from fc_diffusers.creases.crease_model import CreaseModel
from fc_diffusers.creases.drawing import PromptFormat
from fc_diffusers.creases.layout import FoldModel, read_crease_model
from fc_diffusers.models.amounts import CaptureAmounts
from fc_diffusers.models.capture import CaptureModel
from fc_diffusers.models.codecs import FOLD_PLANES, Codec, DetailCodec, FoldCodec, PixelCodec
from fc_diffusers.models.crease_unet import CreaseUNet
from fc_diffusers.models.relief import ReliefModel
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.pipelines.base import FORMAT_VERSION, BundledPipeline, StepCallback
from fc_diffusers.pipelines.calls import check_latents, convert, start_bridge
from fc_diffusers.pipelines.crease_prompts import default_crease_model
from fc_diffusers.pipelines.inputs import Shot, list_shots, with_conditions
from fc_diffusers.pipelines.scenes.base import Scene
from fc_diffusers.pipelines.scenes.folds import FoldScene
from fc_diffusers.pipelines.scenes.lines import LineScene, relaxed_maps
from fc_diffusers.runtime.checks import require_at_least
from fc_diffusers.schedulers.bbdm import BBDMScheduler, Generators


@dataclass
class Edge2FCOutput(ImagePipelineOutput):
    """Images with their ground truth.

    Attributes:
        crease_masks: How deep the creases are at each pixel of each image, in the type of `images`, with one channel.
        facts: For each image, its person's `tone`, its `brow_raise`, and its `capture`.
    """

    crease_masks: Any
    facts: list[dict[str, Any]]


class Edge2FCPipeline(BundledPipeline):
    """Turns crease prompts or edge maps into forehead photographs, across a Brownian bridge.

    Args:
        unet: A `CreaseUNet`, or the paper's `UNet2DModel`.
        skin: Draws each identity's tone, texture and light. Without it the bridge runs on pixels, as in the paper,
            and tone is left to chance.
        capture: How mates differ. Without it they differ only by the sampler's noise, as in the paper.
        crease_model: What was fitted to the training photos' creases, or its fields. It is kept as `creases`.
        prompt_format: The fields of the `PromptFormat` that the model was trained for.
        num_inference_steps: The default for calls.
        data_credit: Whose photos it was trained on, for the cards of what it generates.
        relief: Makes lit folds of the creases. With it, brow raise and light can be set, and mates share one pass of
            the network. Without it, creases are dark lines.

    The settings from `crease_model` to `data_credit` default to those of the pipeline that `unet` came from.
    """

    model_cpu_offload_seq = "unet"
    _optional_components: ClassVar = ["skin", "capture", "relief"]
    _exclude_from_cpu_offload: ClassVar = ["skin", "capture", "relief"]

    def __init__(
        self,
        unet: CreaseUNet | UNet2DModel,
        scheduler: BBDMScheduler,
        skin: SkinModel | None = None,
        capture: CaptureModel | None = None,
        crease_model: FoldModel | CreaseModel | dict[str, Any] | None = None,
        prompt_format: dict[str, Any] | None = None,
        num_inference_steps: int | None = None,
        data_credit: str | None = None,
        format_version: int = 1,
        relief: ReliefModel | None = None,
    ) -> None:
        super().__init__()
        if capture is not None and skin is None:
            raise ValueError("`capture` varies what `skin` draws: give both, or capture=None")
        self.register_modules(unet=unet, scheduler=scheduler, skin=skin, capture=capture, relief=relief)
        self.require_denoiser(8 + FOLD_PLANES if relief else 8 if skin else 6)
        size = {side: skin.config[side] for side in ("height", "width")} if skin else {}
        steps = 8 if scheduler.config.get("sampler") == "second_order" else 200
        self.register_settings(
            {"prompt_format": asdict(PromptFormat(**size)), "num_inference_steps": steps, "data_credit": ""},
            crease_model=crease_model.to_dict() if isinstance(crease_model, FoldModel | CreaseModel) else crease_model,
            prompt_format=prompt_format and asdict(PromptFormat(**prompt_format)),
            num_inference_steps=num_inference_steps,
            data_credit=data_credit,
            format_version=FORMAT_VERSION if relief else format_version,
        )

    @property
    def model_format(self) -> PromptFormat:
        return PromptFormat(**self.config.prompt_format)

    @property
    def creases(self) -> FoldModel | CreaseModel | None:
        """What new identities are drawn from. The paper's model has none, and takes the grid."""
        return read_crease_model(self.config.crease_model)

    @property
    def codec(self) -> Codec:
        if self.relief is not None:
            return FoldCodec(self.skin, self.relief)
        return DetailCodec(self.skin) if self.skin else PixelCodec()

    @torch.no_grad()
    def __call__(
        self,
        prompts: Any,
        num_inference_steps: int | None = None,
        num_images_per_prompt: int = 1,
        skin_tone: Any = None,
        capture: bool | float | Mapping[str, float] = True,
        generator: Generators = None,
        batch_size: int = 16,
        output_type: str = "pil",
        return_dict: bool = True,
        latents: Tensor | None = None,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
        brow_raise: Any = None,
        light: Any = None,
    ) -> Edge2FCOutput | tuple[Any]:
        """Photograph each prompt.

        Args:
            prompts: The output of `CreasePromptPipeline`, which carries its own seeds; or bare maps, creases bright
                on black, each of which becomes its own person. Maps are PIL images, arrays or tensors, in uint8 or
                in [0, 1], of any size.
            num_images_per_prompt: A prompt's images are mates, and adjacent in the output.
            skin_tone: One colour, or one for each prompt: (r, g, b) from 0 to 255, or text such as `#8d5524`. With
                `monk`, people take the ten tones of that scale in turn.
            capture: True varies mates as real ones vary. A number scales that, and a mapping such as
                `{"pose": 0.5, "light": 0}` scales its parts. False varies them only as the paper does.
            generator: One, or one for each image. It draws the people for bare maps, and new images of the same
                people for `Prompt`s.
            batch_size: Images in one network pass. It changes nothing but rounding.
            output_type: `pil`; `np`, (B, H, W, 3); or `pt`, (B, 3, H, W). Arrays are float32 in [0, 1].
            latents: Standard normal noise, (B, 3, H, W), which becomes the skin's fine texture.
            callback_on_step_end: Called after each step of each batch as `(pipe, step, timestep, {"latents": state})`.
                It may return that dictionary with another state.
            brow_raise: From 0 (relaxed) to 1 (as high as it goes): one number, or one for each image. By default a
                person's first image has their own, and mates vary around it.
            light: Where the light stands, as (right, up), each from -1 to 1: one pair, or one for each image. By
                default a first image has (0, 0), which is beside the camera, and mates vary around that.

        Example:
            >>> pipe = Edge2FCPipeline.from_pretrained("edge2fc-small")
            >>> pipe(CreasePromptPipeline()(2, 3), output_type="np").images.shape
            (6, 64, 192, 3)
        """
        require_at_least(1, num_images_per_prompt=num_images_per_prompt, batch_size=batch_size)
        self.check_callback(callback_on_step_end_tensor_inputs)
        shots = list_shots(prompts, num_images_per_prompt, skin_tone, generator)
        model_format = self.model_format
        check_latents(latents, (len(shots), 3, model_format.height, model_format.width))
        amounts = None if capture is False else CaptureAmounts.of(capture)
        steps = self.config.num_inference_steps if num_inference_steps is None else num_inference_steps

        shots, taken = with_conditions(shots, brow_raise, light), []
        for part in self.batches(len(shots), batch_size):
            # 1. Draw each person's skin, relief and noise.
            scene = self._scene(shots[part], amounts, None if latents is None else latents[part], callback_on_step_end)
            condition = scene.condition

            # 2. Cross the bridge, from the prompt's end to the photo's.
            scheduler = start_bridge(self.scheduler, steps)
            state = scheduler.initial_sample(condition.source, scene.noise)
            for step, timestep in enumerate(scheduler.timesteps):
                output = condition.predict_on_bridge(self.unet, scheduler, state, timestep, single_pass=steps == 1)
                state = scheduler.step(output, timestep, state, condition.source, scene.generators)[0]
                state = self.after_step(callback_on_step_end, step, timestep, state)

            # 3. Take each photo, with its own brow raise, light, pose and phone.
            images, masks, facts = scene.photograph(state)
            taken.append((convert(images, output_type), convert(masks, output_type), facts))
        images, masks, facts = zip(*taken, strict=True)
        (images,), (masks,) = (self.finish([*each], output_type, False) for each in (images, masks))
        return Edge2FCOutput(images, masks, [*chain(*facts)]) if return_dict else (images,)

    def _scene(
        self,
        shots: Sequence[Shot],
        amounts: CaptureAmounts | None,
        latents: Tensor | None,
        callback: StepCallback | None,
    ) -> Scene:
        amounts = amounts if self.capture else None
        if self.relief is None:
            return LineScene(self, shots, amounts, latents)
        return FoldScene(self, shots, amounts, latents, shares=latents is None and callback is None)

    @cached_property
    def relaxed_maps(self) -> Tensor:
        """For the passing lines of a `LineScene`."""
        return relaxed_maps(self.creases or default_crease_model(), self.model_format)
