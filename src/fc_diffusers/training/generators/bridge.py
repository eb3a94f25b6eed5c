"""The bridges' recipes: Edge2FC as ours and as the paper's, and PermuteAug."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from diffusers import UNet2DModel
from torch import nn

from fc_diffusers.creases.drawing import PromptFormat
from fc_diffusers.creases.fitting import fit_crease_model
from fc_diffusers.data.people import People
from fc_diffusers.hub.mixin import adopt
from fc_diffusers.models.codecs import FOLD_PLANES
from fc_diffusers.models.condition import CLASS_DIM
from fc_diffusers.models.crease_unet import CreaseUNet
from fc_diffusers.models.relief import RELIEF_VERSION, ReliefModel
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.pipelines.base import FORMAT_VERSION, BundledPipeline
from fc_diffusers.pipelines.edge2fc import Edge2FCPipeline
from fc_diffusers.pipelines.permuteaug import PermuteAugPipeline
from fc_diffusers.runtime.checks import require_fraction
from fc_diffusers.schedulers.bbdm import BBDMScheduler
from fc_diffusers.training.generators.bridge_objective import BridgeLoss, CriticSchedule, PairObjective
from fc_diffusers.training.generators.capture_fitting import fit_capture_model
from fc_diffusers.training.generators.examples import Example, mixed_example, paper_example, pose_example, with_edges
from fc_diffusers.training.generators.fold_loss import FoldLoss
from fc_diffusers.training.generators.folds import FoldObjective, TracedPeople
from fc_diffusers.training.generators.recipe import GeneratorRecipe
from fc_diffusers.training.loop import Objective
from fc_diffusers.training.settings import TrainingSettings

PAPER_FORMAT = PromptFormat(128, 128, "binary", stroke_width=1.05, grid_width=0.77, grid_height=0.77)
_SMALL_SCHEDULER = {
    "prediction_type": "preconditioned",
    "sampler": "second_order",
    "clip_sample": False,
    "data_deviation": 0.8,
    "train_log_sigma_mean": 0.3,
    "train_log_sigma_deviation": 1.3,
}


def paper_unet(widths: tuple[int, ...] = (128, 512, 1024)) -> UNet2DModel:
    """The authors' network: 237 million parameters at its own widths."""
    unet = UNet2DModel(
        in_channels=6,
        out_channels=3,
        block_out_channels=widths,
        layers_per_block=2,
        down_block_types=("ResnetDownsampleBlock2D",) * len(widths),
        up_block_types=("ResnetUpsampleBlock2D",) * len(widths),
        resnet_time_scale_shift="scale_shift",
        attention_head_dim=min(64, widths[0] // 2),
        attn_norm_num_groups=32,
    )
    for layer in unet.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.normal_(layer.weight, 0, 0.02)
    return adopt(unet)


@dataclass(frozen=True, kw_only=True)
class BridgeRecipe(GeneratorRecipe):
    """A preset of Edge2FC or PermuteAug.

    Attributes:
        on_pixels: The paper's network, loss and scheduler on pixels, instead of ours on detail.
        adversarial_share: The last part of the run, in which a critic teaches the denoiser to finish in one pass.
    """

    example: Example = mixed_example
    pipeline_class: type[BundledPipeline] = Edge2FCPipeline
    on_pixels: bool = False
    adversarial_share: float = 0.7

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction(adversarial_share=self.adversarial_share)
        if self.on_pixels and (self.adversarial_share or any(width % 32 for width in self.widths)):
            raise ValueError("the paper's preset has no adversarial stage, and its widths are multiples of 32")

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"adversarial_share": self.adversarial_share}

    def build(self) -> Edge2FCPipeline | PermuteAugPipeline:
        if self.on_pixels:
            return Edge2FCPipeline(paper_unet(self.widths), BBDMScheduler(), prompt_format=asdict(PAPER_FORMAT))
        unet = CreaseUNet(8 if self.pipeline_class is Edge2FCPipeline else 9, 3, self.widths, CLASS_DIM)
        steps = 1 if self.adversarial_share else 8
        return self.pipeline_class(unet, BBDMScheduler(**_SMALL_SCHEDULER), SkinModel(), num_inference_steps=steps)

    def for_fine_tuning(self, pipeline: BundledPipeline) -> Self:
        """A model that samples in one pass keeps its critic throughout: denoising alone would blur that pass."""
        is_single_pass = pipeline.config.num_inference_steps == 1 and not self.on_pixels
        return replace(super().for_fine_tuning(pipeline), adversarial_share=float(is_single_pass))

    def fit(self, pipeline: BundledPipeline, people: People, mates: People) -> None:
        super().fit(pipeline, people, mates)
        if isinstance(pipeline, Edge2FCPipeline):
            self._resize_prompts(pipeline)
            if pipeline.skin is not None:
                pipeline.register_to_config(crease_model=fit_crease_model(people.images).to_dict())
                self._fit_captures(pipeline, mates)

    def _resize_prompts(self, pipeline: Edge2FCPipeline) -> None:
        own = pipeline.model_format
        stroke_width = own.stroke_width * self.height / own.height
        own = replace(own, height=self.height, width=self.width, stroke_width=stroke_width)
        pipeline.register_to_config(prompt_format=asdict(own))

    def _fit_captures(self, pipeline: Edge2FCPipeline, mates: People) -> None:
        capture = fit_capture_model(mates, self.height, self.width)
        # Photos without mates say nothing against what a model has measured before.
        if pipeline.capture is None or capture.config.fitted_pairs:
            pipeline.register_modules(capture=capture)

    @property
    def critic_schedule(self) -> CriticSchedule:
        return CriticSchedule(self.adversarial_share, self.is_fine_tuning)

    def objective(self, pipeline: Edge2FCPipeline | PermuteAugPipeline, people: People) -> Objective:
        if self.on_pixels:
            people = replace(
                people, images=people.originals.map(partial(with_edges, height=self.height, width=self.width))
            )
        size = self.height, self.width
        loss = BridgeLoss(pipeline, self.critic_schedule)
        return PairObjective(pipeline, loss, partial(self.example, people), len(people), size)


@dataclass(frozen=True, kw_only=True)
class FoldRecipe(BridgeRecipe):
    """Edge2FC with a relief. It can also start from a model without one."""

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"relief": True}

    def for_fine_tuning(self, pipeline: BundledPipeline) -> Self:
        tuned = super().for_fine_tuning(pipeline)
        if pipeline.relief is not None:
            return tuned
        # Learning what the relief is takes a full run, which begins by denoising.
        return replace(tuned, settings=replace(self.settings, learning_rate=6e-4), adversarial_share=0.92)

    def study(self, people: People) -> TracedPeople:
        return TracedPeople.tracing(people)

    def fit(self, pipeline: Any, people: Any, mates: People) -> None:
        self._fit_skin(pipeline, people, people.weights)
        self._resize_prompts(pipeline)
        self._fit_captures(pipeline, mates)
        if pipeline.relief is None:
            pipeline.unet.read_more_planes(FOLD_PLANES)
        relief = people.fit_relief(pipeline.relief or ReliefModel(RELIEF_VERSION), pipeline.skin, pipeline.model_format)
        pipeline.register_modules(relief=relief)
        pipeline.register_to_config(crease_model=people.fit_creases().to_dict(), format_version=FORMAT_VERSION)

    def objective(self, pipeline: Any, people: Any) -> Objective:
        return FoldObjective(pipeline, FoldLoss(pipeline, self.critic_schedule), people, pipeline.creases)


_SMALL_SETTINGS = TrainingSettings(
    7000, learning_rate=8e-4, lr_warmup_steps=50, adam_beta1=0.4, adam_beta2=0.99, ema_decay=0.997
)
RECIPES = {
    recipe.name: recipe
    for recipe in (
        FoldRecipe(name="small", settings=_SMALL_SETTINGS),
        BridgeRecipe(name="lines", settings=_SMALL_SETTINGS),
        BridgeRecipe(
            name="permuteaug", settings=_SMALL_SETTINGS, example=pose_example, pipeline_class=PermuteAugPipeline
        ),
        BridgeRecipe(
            name="paper",
            settings=TrainingSettings(
                train_batch_size=5,
                gradient_accumulation_steps=2,
                learning_rate=1e-4,
                lr_scheduler="plateau",
                ema_decay=0.995,
                ema_every=8,
                ema_start=15_000,  # batch 30,000
                mixed_precision="no",
            ),
            epochs=200,
            height=128,
            width=128,
            widths=(128, 512, 1024),
            example=paper_example,
            on_pixels=True,
            adversarial_share=0,
        ),
    )
}
