"""Edge2FC: crease prompts to photographs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np
import torch
from diffusers import ImagePipelineOutput, ModelMixin
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from fc_diffusers.checks import require_at_least, require_choice, require_fraction
from fc_diffusers.creases.drawing import PromptFormat
from fc_diffusers.creases.identity import Identity
from fc_diffusers.creases.prompt import Prompt
from fc_diffusers.creases.seeds import derive_seed
from fc_diffusers.defaults import LIGHT_VARIATION, SHARED_TEXTURE
from fc_diffusers.models.bridge_ends import BridgeEnds, to_tensor
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.pipelines.base import FORMAT_VERSION, OUTPUT_TYPES, BundledPipeline, draw_seeds, format_output, seeded
from fc_diffusers.pipelines.inputs import list_prompts, list_tones
from fc_diffusers.schedulers.bbdm import BBDMScheduler, Generators


class Edge2FCPipeline(BundledPipeline):
    """Turns crease prompts or edge maps into forehead photographs, across a Brownian bridge.

    Args:
        unet: A `CreaseUNet`, or the paper's `UNet2DModel`.
        skin: Draws each identity's tone, texture and light. Without it the bridge runs on pixels, as in the paper,
            and tone is left to chance.
        prompt_format: The fields of the `PromptFormat` that the model was trained for.
        num_inference_steps: The default for calls.
        data_credit: Whose photos it was trained on, for the cards of what it generates.
    """

    model_cpu_offload_seq = "unet"
    _optional_components: ClassVar = ["skin"]
    _exclude_from_cpu_offload: ClassVar = ["skin"]

    def __init__(
        self,
        unet: ModelMixin,
        scheduler: BBDMScheduler,
        skin: SkinModel | None = None,
        prompt_format: dict[str, Any] | None = None,
        num_inference_steps: int = 200,
        data_credit: str = "",
        format_version: int = FORMAT_VERSION,
    ) -> None:
        super().__init__()
        self.register_modules(unet=unet, scheduler=scheduler, skin=skin)
        self.register_to_config(
            prompt_format=asdict(PromptFormat(**prompt_format or {})),
            num_inference_steps=num_inference_steps,
            data_credit=data_credit,
            format_version=format_version,
        )

    @property
    def model_format(self) -> PromptFormat:
        return PromptFormat(**self.config.prompt_format)

    @torch.no_grad()
    def __call__(
        self,
        prompts: Any,
        num_inference_steps: int | None = None,
        num_images_per_prompt: int = 1,
        skin_tone: Any = None,
        shared_texture: float = SHARED_TEXTURE,
        light_variation: float = LIGHT_VARIATION,
        generator: Generators = None,
        batch_size: int = 16,
        output_type: str = "pil",
        return_dict: bool = True,
    ) -> ImagePipelineOutput | tuple[Any]:
        """
        Args:
            prompts: The output of `CreasePromptPipeline`, which carries its own seeds; or bare maps, creases bright
                on black, each of which becomes its own person. Maps are PIL images, arrays or tensors, in uint8 or
                in [0, 1], of any size.
            num_images_per_prompt: A prompt's images are mates, and adjacent in the output.
            skin_tone: One colour, or one for each prompt: (r, g, b) from 0 to 255, or text such as `#8d5524`.
            shared_texture: The share of the first noise that mates have in common, which keeps pores in place.
            light_variation: The share of the light's variance that is drawn anew for each mate.
            generator: One, or one for each image. It draws the people for bare maps, and new images of the same
                people for `Prompt`s.
            batch_size: Images in one network pass. It changes nothing but rounding.
            output_type: `pil`; `np`, (B, H, W, 3); or `pt`, (B, 3, H, W). Arrays are float32 in [0, 1].
        """
        require_at_least(1, num_images_per_prompt=num_images_per_prompt, batch_size=batch_size)
        require_choice(OUTPUT_TYPES, output_type=output_type)
        given = list_prompts(prompts)
        if not given:
            raise ValueError("there are no prompts")
        draws = draw_seeds(generator, len(given) * num_images_per_prompt)
        tones = None if skin_tone is None else list_tones(skin_tone, len(given))

        expanded, seeds = [], []
        for index, item in enumerate(given):
            own_draws = draws[index * num_images_per_prompt : (index + 1) * num_images_per_prompt]
            prompt = item if isinstance(item, Prompt) else Prompt(Identity(index, own_draws[0]), edge_map=item)
            if tones is not None:
                prompt = replace(prompt, identity=replace(prompt.identity, tone=tones[index]))
            expanded += [prompt] * num_images_per_prompt
            repeats = [prompt.seed, *(derive_seed(prompt.seed, repeat) for repeat in range(1, num_images_per_prompt))]
            seeds += repeats if generator is None else own_draws

        batches = []
        for start in self.progress_bar(range(0, len(expanded), batch_size)):
            part = slice(start, start + batch_size)
            maps = [prompt.draw(self.model_format) for prompt in expanded[part]]
            people = [prompt.identity for prompt in expanded[part]]
            batches.append(self.render(maps, people, seeds[part], num_inference_steps, shared_texture, light_variation))
        self.maybe_free_model_hooks()
        return format_output(batches, output_type, return_dict)

    @torch.no_grad()
    def render(
        self,
        maps: Sequence[np.ndarray],
        people: Sequence[Identity],
        seeds: Sequence[int],
        num_inference_steps: int | None = None,
        shared_texture: float = SHARED_TEXTURE,
        light_variation: float = LIGHT_VARIATION,
    ) -> Tensor:
        """One batch, (B, 3, H, W) in [0, 1], from drawn prompts and a person and a seed for each."""
        require_fraction(shared_texture=shared_texture, light_variation=light_variation)
        device = self._execution_device
        person_seeds, tones = [person.seed for person in people], [person.tone for person in people]
        if self.skin is None and any(tones):
            raise ValueError("this model works on pixels, as the paper's does, so it cannot be given a skin tone")
        appearance = self.skin and self.skin.draw(person_seeds, seeds, tones, light_variation)
        ends = BridgeEnds.from_prompts(to_tensor(maps, device), self.skin, appearance)

        generators = seeded(seeds)
        noise = randn_tensor(ends.source.shape, generators, device)
        if shared_texture:
            lasting = {
                seed: torch.randn(noise.shape[1:], generator=seeded([derive_seed(seed, "texture")])[0])
                for seed in set(person_seeds)
            }
            shared = torch.stack([lasting[seed] for seed in person_seeds]).to(device)
            noise = (1 - shared_texture) ** 0.5 * noise + shared_texture**0.5 * shared
        steps = self.config.num_inference_steps if num_inference_steps is None else num_inference_steps
        return ends.decode(ends.cross(self.unet, self.scheduler, steps, noise, generators))
