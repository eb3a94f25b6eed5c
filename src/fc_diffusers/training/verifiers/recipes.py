"""The verifiers' presets, and how each gets its network: new, from a backbone, from a checkpoint, or yours."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from fc_diffusers.hub.pretrained import load_vision_model, pooled_features
from fc_diffusers.training.settings import TrainingSettings
from fc_diffusers.training.verifiers.stages import Adapting
from fc_diffusers.verification.encoders.backbones import ConvolutionalBackbone
from fc_diffusers.verification.verifier import ForeheadVerifier

_BACKBONE_STAGES = 3
_LABEL_KEYS = ("id2label", "label2id", "out_features", "out_indices", "stage_names", "architectures")
_FINE_TUNING_STEPS, _FINE_TUNING_RATE = 300, 0.3


@dataclass(frozen=True)
class Pretraining:
    """Whom a preset learns from first, and how it goes on to the real people.

    Attributes:
        people: Arguments of `generate`, for a user who gives no synthetic people.
    """

    people: dict[str, Any]
    adapting: Adapting


@dataclass(frozen=True)
class VerifierRecipe:
    """A preset: a kind of verifier, with its loss and its training settings.

    Attributes:
        config: Arguments of `ForeheadVerifier`.
        loss: `pairs`, or `classes` as in the paper.
        backbone: The transformers model that the network starts from.
        augments: Imitate other captures, and count a flipped forehead as another person. Otherwise only mirror
            photos, as the paper does.
        robust: Also imitate poor cameras, and faults that strangers' photos share.
        cohort: Level the scores against synthetic strangers, and set the threshold for poor and creased pairs too.
        pretraining: If set, it learns from synthetic people first.
        epochs: If set, the default length of a run, instead of the settings' number of steps.
    """

    config: dict[str, Any]
    settings: TrainingSettings
    loss: str = "pairs"
    backbone: str | None = None
    augments: bool = True
    robust: bool = False
    cohort: bool = False
    pretraining: Pretraining | None = None
    epochs: int | None = None

    def build(self, tone_blind: bool) -> ForeheadVerifier:
        if self.backbone is None:
            return ForeheadVerifier(**self.config, tone_blind=tone_blind)
        source = load_vision_model(self.backbone, "the verifier's backbone")
        config = {key: value for key, value in source.config.to_diff_dict().items() if key not in _LABEL_KEYS}
        build = self._around_pooled_output if self.config["kind"] == "pooled" else self._around_first_stages
        return build(source, config, tone_blind)

    def _around_first_stages(self, source: Any, config: dict[str, Any], tone_blind: bool) -> ForeheadVerifier:
        if not {"depths", "hidden_sizes"} <= config.keys() or not hasattr(getattr(source, "encoder", None), "stages"):
            raise ValueError(f"{self.backbone} is not convolutional, like microsoft/resnet-18: use --preset backbone")
        config |= {name: config[name][:_BACKBONE_STAGES] for name in ("depths", "hidden_sizes")}
        verifier = ForeheadVerifier(**self.config, backbone=config, tone_blind=tone_blind)
        verifier.network.backbone.model.load_state_dict(source.state_dict(), strict=False)
        return verifier

    def _around_pooled_output(self, source: Any, config: dict[str, Any], tone_blind: bool) -> ForeheadVerifier:
        size = self.config["height"], self.config["width"]
        try:
            with torch.no_grad():
                width = pooled_features(source, torch.zeros(1, 3, *size)).shape[1]
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"{self.backbone} is no vision model that reads {size[0]}×{size[1]} images ({error}): "
                "if it has a size of its own, give that as --resolution"
            ) from error
        verifier = ForeheadVerifier(**self.config, backbone=config, backbone_width=width, tone_blind=tone_blind)
        verifier.network.model.load_state_dict(source.state_dict(), strict=False)
        return verifier

    def for_fine_tuning(self) -> VerifierRecipe:
        rate = _FINE_TUNING_RATE * self.settings.learning_rate
        settings = replace(self.settings, max_train_steps=_FINE_TUNING_STEPS, learning_rate=rate)
        return replace(self, settings=settings, backbone=None, pretraining=None, epochs=None)


RECIPES = {
    "robust": VerifierRecipe(
        {"kind": "local", "layers": ((16, 5, 2), (48, 3, 2), (48, 3, 1)), "doubt": 3},
        TrainingSettings(1000, train_batch_size=40, learning_rate=5e-3, lr_warmup_steps=20, adam_weight_decay=1e-4),
        robust=True,
        cohort=True,
    ),
    "pretrain": VerifierRecipe(
        {
            "kind": "compact",
            "preprocessing": "bands",
            "layers": ((16, 5, 2), (32, 3, 2), (64, 3, 2), (96, 3, 1)),
            "grid": (2, 6),
            "feature_dim": 256,
        },
        TrainingSettings(2600, train_batch_size=64, learning_rate=3e-3, lr_warmup_steps=20),
        robust=True,
        pretraining=Pretraining(
            # Mates that differ more than real ones leave a network fewer short cuts.
            {
                "preset": "fitted",
                "identities": 10_000,
                "images_per_identity": 2,
                "capture": {"appearance": 2, "lines": 2, "focus": 2, "highlights": 2, "grain": 1.5, "pose": 0.5},
            },
            Adapting(share=1 / 13, enough_people=40),
        ),
    ),
    "local": VerifierRecipe(
        {"kind": "local"},
        TrainingSettings(1000, train_batch_size=48, learning_rate=3e-3, lr_warmup_steps=30, adam_weight_decay=1e-4),
    ),
    "spectral": VerifierRecipe(
        {"kind": "spectral", "feature_dim": 10},
        TrainingSettings(1000, train_batch_size=64, learning_rate=3e-3, lr_warmup_steps=30),
    ),
    "quick": VerifierRecipe(
        {"kind": "embedding", "preprocessing": "bands", "feature_dim": 256, "grid": (2, 6), "reads_flips": True},
        TrainingSettings(1600, train_batch_size=16, learning_rate=7e-4, lr_warmup_steps=30, adam_weight_decay=5e-4),
        loss="classes",
        backbone="microsoft/resnet-18",
    ),
    "paper": VerifierRecipe(
        {"kind": "embedding", "preprocessing": "pixels", "height": 224, "width": 224, "feature_dim": 512},
        TrainingSettings(
            train_batch_size=16, learning_rate=3e-4, lr_scheduler="step", adam_weight_decay=5e-4, mixed_precision="no"
        ),
        loss="classes",
        augments=False,
        epochs=100,
    ),
    "backbone": VerifierRecipe(
        {"kind": "pooled", "preprocessing": "bands", "height": 64, "width": 192, "feature_dim": 256},
        TrainingSettings(1000, train_batch_size=32, learning_rate=2e-4, lr_warmup_steps=50, max_grad_norm=1.0),
        backbone="microsoft/resnet-18",
    ),
}
OWN_RECIPE = VerifierRecipe(
    {"kind": "own"}, TrainingSettings(1000, train_batch_size=64, learning_rate=1e-3, lr_warmup_steps=30)
)


def preset_of(verifier: ForeheadVerifier) -> str:
    """The preset that trains a verifier of this kind."""
    config = verifier.config
    traits = {
        name: (each.config["kind"], bool(each.backbone), "layers" in each.config) for name, each in RECIPES.items()
    }
    own = config.kind, bool(config.backbone), bool(config.layers)
    return next((name for name in traits if traits[name] == own), "own")


def freeze_edge_detectors(verifier: ForeheadVerifier) -> None:
    """A convolutional backbone's first layers need no training, and they are a third of its cost."""
    if isinstance(backbone := getattr(verifier.network, "backbone", None), ConvolutionalBackbone):
        model: Any = backbone.model
        for module in next(model.children()), model.encoder.stages[0]:
            module.requires_grad_(False)
