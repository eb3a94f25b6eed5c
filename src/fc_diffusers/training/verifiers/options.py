"""`train_verifier`: from what a user asks for to a run."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from fc_diffusers.data.people import COVER, Photos
from fc_diffusers.hub.checkpoints import locate_checkpoint
from fc_diffusers.runtime.checks import require_choice
from fc_diffusers.runtime.folders import read_manifest
from fc_diffusers.runtime.ranks import ranks
from fc_diffusers.runtime.seeds import derive_seed
from fc_diffusers.synthesis.generate import generate
from fc_diffusers.training.runs import refuse_own_output, with_overrides
from fc_diffusers.training.settings import as_size, require_settings
from fc_diffusers.training.verifiers.recipes import OWN_RECIPE, RECIPES, VerifierRecipe, preset_of
from fc_diffusers.training.verifiers.run import VerifierRun
from fc_diffusers.training.verifiers.splits import VerifierData
from fc_diffusers.training.verifiers.stages import Stage, StagePlan
from fc_diffusers.verification.verifier import ForeheadVerifier

logger = logging.getLogger(__name__)


def train_verifier(
    output_dir: str | Path,
    real: Photos = (),
    synthetic: Photos = (),
    validation: Photos = (),
    test: Photos = (),
    *,
    preset: str | None = None,
    pretrained: str | Path | None = None,
    backbone: str | None = None,
    network: nn.Module | None = None,
    resolution: int | Sequence[int] | None = None,
    preprocessing: str | None = None,
    tone_blind: bool = False,
    loss: str | None = None,
    robust: bool | None = None,
    cohort: bool | None = None,
    stages: str | Sequence[Stage] = "auto",
    identities_per_cycle: int | None = None,
    in_order: bool = False,
    num_train_epochs: int | None = None,
    data_credit: str = "",
    **settings: Any,
) -> ForeheadVerifier:
    """Train, calibrate and save a verifier in `output_dir`, or resume doing so. Its figures are in `results.json`.

    Args:
        real, synthetic: Folders, sets or datasets to train on.
        validation: Other people, who decide the threshold. By default, a fifth of the training people.
        test: Other people again, who are scored once at the end.
        preset: `robust` (the default), `pretrain`, `local`, `spectral`, `quick`, `paper` or `backbone`.
        pretrained: A saved verifier to start from: a bundled name, a folder or a Hub id.
        backbone: Any transformers vision model to start from.
        network: Your own module, from images to embeddings (see `ForeheadVerifier.from_network`). It is trained in
            place. With `pretrained`, it first gets those weights.
        resolution: Height and width, or one side for both.
        preprocessing: `pixels`, `ridges` or `bands`, instead of the preset's.
        loss: `pairs` or `classes`, instead of the preset's.
        robust: Whether to train on poor photos too, instead of as the preset does.
        cohort: Whether to level scores against synthetic strangers, instead of as the preset or `pretrained` does.
        stages: `auto`, `curriculum`, `all-at-once`, `pretrain`, or a list of `Stage`.
        settings: Fields of `TrainingSettings`, such as `max_train_steps`. With 0 steps, only the threshold is set.

    Example:
        >>> verifier = train_verifier("ours", real="photos", pretrained="verifier-small")
    """
    require_settings(settings, train_verifier)
    folder = Path(output_dir).expanduser()
    shape: dict[str, Any] = dict(zip(("height", "width"), as_size(resolution), strict=True)) if resolution else {}
    shape |= {"preprocessing": preprocessing} if preprocessing else {}
    if backbone and (pretrained or network):
        raise ValueError("a backbone starts a new verifier: give it without a pretrained one or your own network")
    if pretrained is not None:
        refuse_own_output(locate_checkpoint(pretrained, "config.json", ForeheadVerifier.__name__), folder)
        start, recipe = _load_pretrained(pretrained, network, preset, shape, tone_blind)
    elif network is not None:
        if preset:
            raise ValueError("a preset has a network of its own: give one or the other")
        start = ForeheadVerifier.from_network(network, **shape, tone_blind=tone_blind)
        recipe = replace(OWN_RECIPE, config=OWN_RECIPE.config | shape | {"layers": _layers(start)})
    else:
        start, recipe = None, _preset(preset or ("backbone" if backbone else _default_preset(folder)), backbone, shape)
    changes: dict[str, Any] = {"loss": loss, "robust": robust, "cohort": cohort}
    recipe = replace(recipe, **{name: value for name, value in changes.items() if value is not None})
    require_choice(("pairs", "classes"), loss=recipe.loss)

    config = start.config if start else recipe.config
    size = config.get("height", COVER[0]), config.get("width", COVER[1])
    trains = settings.get("max_train_steps") != 0
    if not (trains or start):
        raise ValueError(
            "--max_train_steps 0 only recalibrates a trained verifier: give --pretrained_model_name_or_path"
        )
    data = VerifierData.load(real, synthetic, validation, test, size, start and start.provenance, trains)
    if recipe.pretraining and not len(data.synthetic):
        drawn = _draw_people(folder, recipe.pretraining.people)
        data = VerifierData.load(real, drawn, validation, test, size)
    epochs, examples = num_train_epochs or recipe.epochs, len(data.real) + len(data.synthetic)
    run = VerifierRun(
        recipe,
        with_overrides(recipe.settings, settings, epochs, examples),
        data,
        start.config.tone_blind if start else tone_blind,
        StagePlan(stages, identities_per_cycle, in_order),
        start,
        is_fine_tuning=pretrained is not None,
    )
    return run.train(folder, data_credit)


def _draw_people(folder: Path, people: dict[str, Any]) -> Path:
    """Beside the run's folder, so that they are neither published with the verifier nor drawn twice."""
    home = folder.resolve().with_name(f"{folder.resolve().name}-people")
    logger.warning("notice: the synthetic people to pre-train on go to %s", home)
    return generate(home, **people, distributed=ranks().num_processes > 1)


def _default_preset(folder: Path) -> str:
    """A run that was begun when `local` was the default goes on as that."""
    begun = (read_manifest(folder) or {}).get("settings", {}).get("verifier") or {}
    return "local" if begun.get("kind") == "local" and "layers" not in begun else "robust"


def _preset(name: str, backbone: str | None, shape: dict[str, Any]) -> VerifierRecipe:
    require_choice(RECIPES, preset=name)
    recipe = RECIPES[name]
    if backbone and not recipe.backbone:
        raise ValueError(f"the preset {name} has no backbone: leave it out, or use `backbone` or `quick`")
    if shape.get("preprocessing") == "ridges" and recipe.config["kind"] in ("embedding", "pooled"):
        raise ValueError(f"the preset {name} reads three channels, and `ridges` has one: use `bands` or `pixels`")
    return replace(recipe, backbone=backbone or recipe.backbone, config=recipe.config | shape)


def _load_pretrained(
    name: str | Path, network: nn.Module | None, preset: str | None, shape: dict[str, Any], tone_blind: bool
) -> tuple[ForeheadVerifier, VerifierRecipe]:
    verifier = ForeheadVerifier.from_pretrained(name, network=network)
    own = {"preset": preset_of(verifier), **verifier.config}
    for key, wanted in (shape | ({"preset": preset} if preset else {})).items():
        if wanted != own[key]:
            raise ValueError(f"{name} has the {key} {own[key]}, which fine-tuning cannot change to {wanted}")
    verifier.register_to_config(tone_blind=tone_blind or verifier.config.tone_blind)
    recipe = RECIPES.get(own["preset"], OWN_RECIPE).for_fine_tuning()
    return verifier, replace(recipe, cohort=verifier.cohort is not None)


def _layers(verifier: ForeheadVerifier) -> str:
    """Tells one network from another, whatever its first weights were."""
    shapes = (f"{name}{tuple(value.shape)}" for name, value in verifier.state_dict().items())
    layers = (f"{type(layer).__name__}({layer.extra_repr()})" for layer in verifier.network.modules())
    # A `forward` may have been edited too. Addresses in a layer's description change from run to run.
    steps = (type(layer).forward.__code__.co_names for layer in verifier.network.modules() if _is_users(layer))
    return f"{derive_seed(*shapes, *(re.sub('0x[0-9a-f]+', '', each) for each in layers), *map(str, steps)):016x}"


def _is_users(layer: nn.Module) -> bool:
    return type(layer).forward.__module__.partition(".")[0] not in ("torch", "transformers", "fc_diffusers")
