"""What a bridge learns: to denoise, and with a critic, to finish an image in one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from fc_diffusers.imaging.sheets import contact_sheet
from fc_diffusers.imaging.tensors import to_tensor
from fc_diffusers.models.condition import Condition
from fc_diffusers.pipelines.calls import start_bridge
from fc_diffusers.pipelines.crease_prompts import CreasePromptPipeline
from fc_diffusers.pipelines.edge2fc import Edge2FCPipeline
from fc_diffusers.pipelines.permuteaug import PermuteAugPipeline
from fc_diffusers.training.generators.adversary import Adversary, Brief, Side
from fc_diffusers.training.generators.examples import Pair
from fc_diffusers.training.loop import Batch

# Shares of a run. The adversarial loss fades in, so that Adam's moments can follow.
_FADE_IN, _CRITIC_ALONE = 0.03, 0.1


class CriticSchedule(NamedTuple):
    """When the critic joins, and how much its verdict counts.

    Attributes:
        share: The last part of the run, in which there is a critic.
        warms_up: If it is there from the start, the critic first learns alone. A new one's advice is noise, which
            would undo a trained denoiser.
    """

    share: float
    warms_up: bool

    def is_present(self, elapsed: float) -> bool:
        return elapsed - 1 + self.share > 0

    def weight(self, elapsed: float) -> float:
        """Of the critic's verdict in the denoiser's loss."""
        return min(1, max(0, elapsed - 1 + self.share - self.warms_up * (self.share == 1) * _CRITIC_ALONE) / _FADE_IN)


class BridgeLoss(nn.Module):
    """Holds all that is trained, because distributed training follows one module's `forward`."""

    def __init__(self, pipeline: Edge2FCPipeline | PermuteAugPipeline, schedule: CriticSchedule) -> None:
        super().__init__()
        self.pipeline, self.unet, self.schedule = pipeline, pipeline.unet, schedule
        self.adversary = Adversary(self.unet.config.in_channels) if schedule.share else None

    def forward(self, condition: Condition, original: Tensor, elapsed: float, *more: Any) -> Tensor:
        """`more` is for a subclass's `adversarial`."""
        if self.adversary is None or not self.schedule.is_present(elapsed):
            return self.denoising(condition, original)
        weight = self.schedule.weight(elapsed)
        adversarial = self.adversarial(condition, Side(original, condition.appearance), weight, *more)
        # Part of each batch goes on denoising, so that sampling in several steps keeps working.
        part = slice(max(1, len(original) // 4))
        return adversarial + self.denoising(condition[part], original[part]) if weight else adversarial

    def adversarial(self, condition: Condition, photos: Side, weight: float, *more: Any) -> Tensor:
        assert self.adversary is not None
        with torch.set_grad_enabled(weight > 0):
            made = Side(self.single_pass(condition), condition.appearance)
        brief = Brief(condition.planes, condition.class_labels(single_pass=True), len(made.detail))
        return self.adversary(self.pipeline.skin.spectrum, brief, photos, made, weight)

    def single_pass(self, condition: Condition) -> Tensor:
        scheduler, source = start_bridge(self.pipeline.scheduler, 1), condition.source
        state, timestep = scheduler.initial_sample(source, torch.randn_like(source)), scheduler.timesteps[0]
        output = condition.predict_on_bridge(self.unet, scheduler, state, timestep, single_pass=True)
        return scheduler.step(output, timestep, state, source)[0]

    def denoising(self, condition: Condition, original: Tensor) -> Tensor:
        scheduler, source = self.pipeline.scheduler, condition.source
        noise, timesteps = torch.randn_like(original), scheduler.sample_timesteps(len(original))
        state = scheduler.add_noise(original, noise, timesteps, source)
        output = condition.predict_on_bridge(self.unet, scheduler, state, timesteps)
        distance = F.mse_loss if scheduler.config.prediction_type == "preconditioned" else F.l1_loss  # the paper's
        return distance(output, scheduler.get_target(original, noise, timesteps, source))


@dataclass
class BridgeObjective:
    """What all bridges' objectives share."""

    pipeline: Edge2FCPipeline | PermuteAugPipeline
    model: BridgeLoss
    memory_format = torch.channels_last

    def preview(self) -> Image.Image | None:
        """Drawn identities only, so that no real person reaches a tracker. PermuteAug has nothing else to show."""
        if not isinstance(pipeline := self.pipeline, Edge2FCPipeline):
            return None
        people, mates, mix = (8, 4, "deep") if pipeline.creases else (2, 1, "grid")
        prompts = CreasePromptPipeline(mix=mix, crease_model=pipeline.creases)(people, mates)
        images = pipeline(prompts, min(pipeline.config.num_inference_steps, 20))[0]
        maps = [prompt.draw(pipeline.model_format) for prompt in prompts[::mates]]
        return contact_sheet([[maps[row], *images[row * mates : (row + 1) * mates]] for row in range(people)])


@dataclass
class PairObjective(BridgeObjective):
    """Trains on (source, photo) pairs.

    Attributes:
        example: From a photo's index, a height, a width and a random source to a pair.
        photos: How many there are.
    """

    example: Callable[[int, int, int, np.random.Generator], Pair]
    photos: int
    size: tuple[int, int]

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        pairs = [self.example(index, *self.size, rng) for index in rng.integers(self.photos, size=size).tolist()]
        sources, photos = zip(*pairs, strict=True)
        return {"sources": to_tensor(sources), "photos": to_tensor(photos)}

    def loss(self, model: nn.Module, batch: Batch, elapsed: float) -> Tensor:
        pipeline = self.pipeline
        appearance = pipeline.codec.describe(batch["photos"])
        start = pipeline.codec.from_photos if isinstance(pipeline, PermuteAugPipeline) else pipeline.codec.from_maps
        return model(start(batch["sources"], appearance), pipeline.codec.encode(batch["photos"], appearance), elapsed)
