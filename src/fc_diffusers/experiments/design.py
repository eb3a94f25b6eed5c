"""What an experiment compares, on which data, and at what size."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fc_diffusers.data.people import People
from fc_diffusers.defaults import IDENTITIES, IDENTITIES_PER_CYCLE
from fc_diffusers.evaluation.features import load_extractor
from fc_diffusers.evaluation.realism import MIN_FID_IMAGES, require_enough_for_fid
from fc_diffusers.hub.checkpoints import PipelineFiles, public_name, weights_hash
from fc_diffusers.hub.provenance import Provenance
from fc_diffusers.runtime.checks import require_at_least
from fc_diffusers.synthesis.generate import model_as_begun
from fc_diffusers.synthesis.presets import PRESETS
from fc_diffusers.training.generators import bridge
from fc_diffusers.training.verifiers import recipes
from fc_diffusers.training.verifiers.splits import VerifierData
from fc_diffusers.verification.one_threshold import load_groups
from fc_diffusers.verification.overlaps import refuse_overlap, refuse_seen

_PAPER_SETS = (
    "sa-permuteaug",
    "bspline-fc",
    "bspline-cpd",
    "bspline-vpd",
    "diffedges-fc",
    "diffedges-vpd",
    "merged-vpd",
)
# The paper's best set, and ours.
BASELINE_SET, SCALED_SET = "bspline-vpd", "fitted"
# A scaling study trains on its whole set, and on these fractions of it.
_DIVISORS = (40, 4, 1)
_SHORT_RUN_SHARE = 1 / 6


class Row(NamedTuple):
    """One row of the paper's Table 2.

    Attributes:
        identities: If set, only so many of the synthetic set's identities are used.
        people: If set, only so many of the real people are.
        is_short: It has a fraction of the steps, which may suit few people better.
    """

    key: str
    synthetic: str | None
    curriculum: bool
    identities: int | None = None
    people: int | None = None
    is_short: bool = False

    @property
    def name(self) -> str:
        return f"{self.key}-{self.people}-people" if self.people else self.key

    @property
    def title(self) -> str:
        if self.people:
            return f"{self.people} people{'' if self.synthetic else ':'} {self._replace(people=None).title}"
        if self.is_short:
            return "Real, short run"
        if self.synthetic is None:
            return "Real"
        if self.identities:
            return f"+ {self.identities:,} of our identities"
        is_ablation = self.key != self.synthetic
        return f"+ {PRESETS[self.synthetic].title}{', no curriculum' if is_ablation else ''}"


_STANDARD = {"verifier": "quick", "seeds": 3, "steps": 1600, "identities": IDENTITIES, "scaling": False}
_STANDARD |= {"identities_per_cycle": IDENTITIES_PER_CYCLE, "few_people": 0}
_STANDARD |= {"generator_steps": bridge.RECIPES["small"].settings.max_train_steps // 2, "scored_images": 512}
SIZES: dict[str, dict[str, Any]] = {
    "quick": _STANDARD
    | {
        "seeds": 1,
        "steps": 160,
        "identities": 20,
        "identities_per_cycle": 10,
        "generator_steps": 300,
        "scored_images": 64,
    },
    "standard": _STANDARD,
    "paper": _STANDARD | {"verifier": "paper", "seeds": 1, "steps": None},
    "scaling": _STANDARD
    | {"verifier": "pretrain", "steps": 2600, "identities": 10_000, "few_people": 8, "scaling": True},
}


@dataclass(frozen=True)
class Experiment:
    """The fields are the options of `fc-diffusers experiment`, with the preset's values filled in."""

    out: Path
    train: Path
    test: Path
    validation: Path | None
    tone_blind: bool
    model: str
    source_model: str
    generator_photos: list[Path]
    network: str
    verifier: str
    seeds: int
    steps: int | None
    identities: int
    identities_per_cycle: int
    generator_steps: int
    scored_images: int
    jobs: int | None
    scaling: bool
    few_people: int
    groups: dict[str, list[str]]

    @classmethod
    def from_options(cls, preset: str, **options: Any) -> Experiment:
        """Also makes every check that could otherwise fail hours into the run."""
        given = {name: value for name, value in options.items() if value is not None or name not in SIZES[preset]}
        design = cls(**SIZES[preset] | given)
        design = replace(design, model=str(model_as_begun(design.model, design.out)))
        require_at_least(1, seeds=design.seeds, generator_steps=design.generator_steps)
        require_at_least(1, jobs=1 if design.jobs is None else design.jobs)
        require_at_least(MIN_FID_IMAGES // 2 if design.scaling else 4, identities=design.identities)
        cycles = 1 if design.scaling else math.ceil(design.identities / design.identities_per_cycle)
        require_at_least(4 * cycles, steps=design.verifier_steps)
        if design.few_people:
            require_at_least(2, few_people=design.few_people)
        require_at_least(2, training_identities=len(design.data.real.roster))
        require_enough_for_fid(len(design.generator_people), design.train)
        for part, name in ((design.data.validation, "validation"), (design.data.test, "test")):
            refuse_overlap(design.extra_people, part, f"generator and {name}")
        for name in design.groups:
            refuse_overlap(design.generator_people, design.test_groups[name], f"training and {name}")
        models = {design.model: "Edge2FCPipeline"} | (
            {} if design.scaling else {design.source_model: "DiffEdgesPipeline"}
        )
        for model, kind in models.items():
            provenance = Provenance.read(PipelineFiles.locate(model, kind).folder)
            refuse_seen(provenance, People.joined([*design.test_groups.values()]), model, "test")
            if design.validation:
                refuse_seen(provenance, design.data.validation, model, "validation")
        load_extractor(design.network)
        return design

    def __getstate__(self) -> dict[str, Any]:
        """Workers read the photos for themselves."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def data(self) -> VerifierData:
        return VerifierData.load([self.train], [], [self.validation] if self.validation else [], [self.test])

    @cached_property
    def test_groups(self) -> dict[str, People]:
        return load_groups(self.data.test, self.groups)

    @cached_property
    def extra_people(self) -> People:
        return People.load(self.generator_photos)

    @property
    def generator_people(self) -> People:
        """What PermuteAug learns from, and what every set's realism is measured against."""
        return self.data.real.plus(self.extra_people)

    @property
    def size(self) -> tuple[int, int]:
        """The generator's height and width, at which every set's realism is measured."""
        prompts = PipelineFiles.locate(self.model, "Edge2FCPipeline").config["prompt_format"]
        return prompts["height"], prompts["width"]

    @property
    def verifier_steps(self) -> int:
        if self.steps is not None:
            return self.steps
        recipe = recipes.RECIPES[self.verifier]
        return math.ceil((recipe.epochs or 100) * len(self.data.real) / recipe.settings.train_batch_size)

    @property
    def pretraining(self) -> recipes.Pretraining | None:
        return recipes.RECIPES[self.verifier].pretraining

    def steps_of(self, row: Row) -> int:
        return math.ceil(_SHORT_RUN_SHARE * self.verifier_steps) if row.is_short else self.verifier_steps

    @property
    def sets(self) -> dict[str, dict[str, Any]]:
        """Each set's preset, with the options to give `generate`."""
        if not self.scaling:
            return {key: {"identities": self.identities} for key in _PAPER_SETS}
        usual = self.pretraining.people if self.pretraining else {"capture": {"lines": 2}}
        ours = {"identities": self.identities, "images_per_identity": 2, "capture": usual["capture"]}
        return {BASELINE_SET: {"identities": min(IDENTITIES, self.identities)}, SCALED_SET: ours}

    @property
    def rows(self) -> list[Row]:
        """Those for all of the training people; then the same for few, if there are more than that."""
        rows, few = self._rows_for_everybody(), self.few_people
        if not 0 < few < len(self.data.real.roster):
            return rows
        return rows + [row._replace(people=few) for row in rows]

    def _rows_for_everybody(self) -> list[Row]:
        real = Row("real", None, False)
        if not self.scaling:
            cycled = (Row(key, key, True) for key in _PAPER_SETS)
            return [real, Row("sa-permuteaug-at-once", "sa-permuteaug", False), *cycled]
        counts = sorted({max(2, math.ceil(self.identities / divisor)) for divisor in _DIVISORS})
        scaled = (Row(f"{SCALED_SET}-{count}", SCALED_SET, False, count) for count in counts)
        short = [Row("real-short", None, False, is_short=True)] if self.pretraining else []
        return [real, *short, Row(BASELINE_SET, BASELINE_SET, False), *scaled]

    def run_folder(self, row: Row, seed: int) -> Path:
        return self.out / "verifiers" / f"{row.name}-seed{seed}"

    def fingerprint(self) -> dict[str, Any]:
        """Seeds, groups and the rows for few people are left out: a second run may add more."""
        names = ("tone_blind", "verifier", "identities", "identities_per_cycle", "generator_steps", "scored_images")
        parts = (self.data.real, self.data.validation, self.data.test, self.extra_people)
        return {name: getattr(self, name) for name in names} | {
            "steps": self.verifier_steps,
            "sets": self.sets if self.scaling else None,
            "network": public_name(self.network),
            "photos": [part.fingerprint() for part in parts],
            "model": weights_hash(PipelineFiles.locate(self.model, "Edge2FCPipeline").folder),
            "source_model": weights_hash(PipelineFiles.locate(self.source_model, "DiffEdgesPipeline").folder),
        }
