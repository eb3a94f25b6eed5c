"""An experiment's stages. Each resumes by itself, and is finished once its marker exists."""

import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fc_diffusers.data.people import People
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.quality import set_quality
from fc_diffusers.experiments.design import Experiment, Row
from fc_diffusers.runtime.devices import best_device
from fc_diffusers.runtime.folders import open_atomically, write_atomically
from fc_diffusers.runtime.seeds import at_most
from fc_diffusers.synthesis.generate import generate
from fc_diffusers.synthesis.presets import PRESETS
from fc_diffusers.training.generators.run import RECIPES, GeneratorRun
from fc_diffusers.training.verifiers import recipes
from fc_diffusers.training.verifiers.run import VerifierRun
from fc_diffusers.training.verifiers.stages import Stage as TrainingStage
from fc_diffusers.training.verifiers.stages import StagePlan, pretraining_stage, real_stage
from fc_diffusers.training.verifiers.trainer import WEIGHTS_NAME
from fc_diffusers.verification.protocol import score_people

# Rough seconds for one step or image on one core that convolves at REFERENCE_GFLOPS.
REFERENCE_GFLOPS = 500
_STEP_SECONDS = {
    "quick": 0.09,
    "robust": 0.08,
    "pretrain": 0.05,
    "local": 0.12,
    "spectral": 0.12,
    "paper": 2.7,
    "backbone": 0.4,
    "ddpm": 0.06,
    "permuteaug": 0.15,
}
_IMAGE_SECONDS, _FEATURE_SECONDS, _START_SECONDS = 0.006, 0.1, 4


@dataclass(frozen=True)
class Stage:
    name: str
    marker: Path
    run: Callable[[], Any]
    seconds: float
    needs: tuple[str, ...] = ()


def list_stages(design: Experiment) -> list[Stage]:
    """In an order that respects their needs, with the longest chain first."""
    out, step_seconds = design.out, _STEP_SECONDS[design.verifier]
    stages: list[Stage] = []

    def add(name: str, marker: Path, run: Callable[[], Any], seconds: float, *needs: str) -> None:
        stages.append(Stage(name, marker, run, seconds + _START_SECONDS, needs))

    for kind in ("permuteaug", "ddpm") if "sa-permuteaug" in design.sets else ():
        seconds = design.generator_steps * _STEP_SECONDS[kind]
        add(
            f"generator {kind}",
            out / "generators" / kind / "README.md",
            partial(_train_baseline, design, kind),
            seconds,
        )
    feature_seconds = design.scored_images * _FEATURE_SECONDS
    add("features real", out / "quality" / "real.npy", partial(_real_features, design), feature_seconds)
    for key, size in design.sets.items():
        needs = ["features real", *(("generator permuteaug", "generator ddpm") if key == "sa-permuteaug" else ())]
        seconds = size.get("images_per_identity", 12) * size["identities"] * _IMAGE_SECONDS + feature_seconds
        add(f"set {key}", out / "quality" / f"{key}.json", partial(_make_set, design, key), seconds, *needs)
    for seed in range(design.seeds):
        for row in design.rows:
            needs, steps = [f"set {row.synthetic}"] if row.synthetic else [], design.steps_of(row)
            if start := _shared_start(design, row, seed):
                name = start.folder.parent.name.replace("-", " ", 1)
                if all(stage.name != name for stage in stages):
                    run, seconds = partial(_train_start, design, row, seed), step_seconds * start.stage.steps
                    add(name, start.folder / WEIGHTS_NAME, run, seconds, *(() if start.stage.real else needs))
                needs, steps = [*needs, name], steps - start.stage.steps
            marker, run = design.run_folder(row, seed) / "test_scores.npz", partial(_train_row, design, row, seed)
            add(f"verifier {row.name} seed {seed}", marker, run, step_seconds * steps, *needs)
    return stages


def _train_baseline(design: Experiment, kind: str) -> None:
    people = design.generator_people
    recipe = RECIPES["permuteaug" if kind == "permuteaug" else "photos"]
    if kind == "ddpm":  # new identities are enrolment photos
        people = people.select(people.roles != "probe")
    settings = replace(recipe.settings, max_train_steps=design.generator_steps)
    GeneratorRun(recipe, settings, people, people.only([])).train(design.out / "generators" / kind)


def _real_features(design: Experiment) -> None:
    photos = design.generator_people.images
    features = extract_features(photos[at_most(design.scored_images, len(photos))], design.network, design.size)
    (design.out / "quality").mkdir(exist_ok=True)
    with open_atomically(design.out / "quality" / "real.npy") as file:
        np.save(file, features)


def _make_set(design: Experiment, key: str) -> None:
    generators, sources = design.out / "generators", PRESETS[key].sources
    options: dict[str, Any] = design.sets[key] | {
        "model": design.model,
        "source_model": design.source_model if "diffedges" in sources else None,
    }
    if "ddpm" in sources:
        options |= {"model": generators / "permuteaug", "source_model": generators / "ddpm"}
    folder = generate(design.out / "sets" / key, preset=key, **options)
    real = np.load(design.out / "quality" / "real.npy")
    quality = set_quality(People.load(folder), real, design.network, design.scored_images, design.size)
    write_atomically(design.out / "quality" / f"{key}.json", json.dumps(quality))


class _Start(NamedTuple):
    """A first stage that several rows have in common, and that is trained once."""

    stage: TrainingStage
    folder: Path


def _shared_start(design: Experiment, row: Row, seed: int) -> _Start | None:
    if row.curriculum:
        stage, name = real_stage(design.verifier_steps), f"start-{row.people}-people" if row.people else "start"
    elif row.synthetic and design.scaling and design.pretraining:
        stage, name = pretraining_stage(design.verifier_steps, design.pretraining.adapting), f"start-{row.key}"
    else:
        return None
    return _Start(stage, design.out / "verifiers" / f"{name}-seed{seed}" / stage.name)


def _run(design: Experiment, row: Row, seed: int) -> VerifierRun:
    recipe, start = recipes.RECIPES[design.verifier], _shared_start(design, row, seed)
    synthetic = People.load([design.out / "sets" / row.synthetic] if row.synthetic else [])
    real, synthetic = design.data.real, synthetic.only(synthetic.roster[: row.identities])
    data = replace(design.data, real=real.only(real.roster[: row.people]), synthetic=synthetic, test=People.load([]))
    choice = "curriculum" if row.curriculum else "pretrain" if start else "all-at-once"
    return VerifierRun(
        recipe,
        replace(recipe.settings, max_train_steps=design.steps_of(row), seed=seed),
        data,
        design.tone_blind,
        StagePlan(choice, design.identities_per_cycle, row.key == "merged-vpd"),
        shared_stages={start.stage.name: start.folder} if start else {},
    )


def _train_start(design: Experiment, row: Row, seed: int) -> None:
    start = _shared_start(design, row, seed)
    assert start is not None
    run = _run(design, row._replace(synthetic=None) if start.stage.real else row, seed)
    run.trainer().run([start.stage], {start.stage.name: start.folder}, design.data.validation)


def _train_row(design: Experiment, row: Row, seed: int) -> None:
    folder = design.run_folder(row, seed)
    verifier = _run(design, row, seed).train(folder)
    scored = score_people(verifier.to(best_device()).compare, design.data.test)
    with open_atomically(folder / "test_scores.npz") as file:
        np.savez_compressed(file, **asdict(scored))
    shutil.rmtree(folder / "stages")
