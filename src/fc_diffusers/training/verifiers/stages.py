"""A verifier's training as a list of stages, and the three lists that we offer."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fc_diffusers.defaults import IDENTITIES_PER_CYCLE, STAGE_PLANS
from fc_diffusers.runtime.checks import require_at_least, require_choice

# Shares of a run's steps.
_REAL_STAGE_SHARE, _AFTER_CYCLES_SHARE = 3 / 8, 3 / 16
# Later stages start from a trained model, and take this share of the learning rate.
_LATER_RATE = 0.5
# With more synthetic identities than this, a cycle would get only a few steps.
_MOST_IN_CYCLES = 1000


@dataclass(frozen=True)
class Stage:
    """Part of a run. It has its own optimiser and learning-rate schedule, and its own folder to resume from.

    Attributes:
        real: Whether it has the real people. If it has both kinds, they share each batch.
        synthetic: How many of the synthetic identities it has. None is all.
        rate: Its share of the run's learning rate.
        shuffled: Take synthetic identities in a random order, which is the same in every stage, not in their set's.
        from_best_of: Names of earlier stages. It starts from the one with the lowest validation EER, not the last.
        places_centres: Under the loss `classes`, start new people's centres at their embeddings, not at random.

    Example:
        >>> [Stage("pretrain", 3000, real=False), Stage("adapt", 400, synthetic=0, rate=0.3)]
    """

    name: str
    steps: int
    real: bool = True
    synthetic: int | None = None
    rate: float = 1.0
    shuffled: bool = False
    from_best_of: tuple[str, ...] = ()
    places_centres: bool = False


def all_at_once(steps: int) -> list[Stage]:
    return [Stage("all", steps)]


class Adapting(NamedTuple):
    """How a run goes on to the real people, after pre-training.

    Attributes:
        share: Of the run's steps.
        enough_people: With fewer than these, the learning rate falls in proportion, or they would be learned by heart.
    """

    share: float = 1 / 4
    enough_people: int = 1


def pretraining_stage(steps: int, adapting: Adapting) -> Stage:
    return Stage("pretrain", steps - max(1, round(adapting.share * steps)), real=False)


def pretrain_then_fine_tune(steps: int, real: int, adapting: Adapting) -> list[Stage]:
    first, rate = pretraining_stage(steps, adapting), _LATER_RATE * min(1, real / adapting.enough_people)
    return [first, Stage("fine-tune", steps - first.steps, synthetic=0, rate=rate, places_centres=True)]


def real_stage(steps: int) -> Stage:
    """The curriculum's first."""
    return Stage("real", round(_REAL_STAGE_SHARE * steps), synthetic=0)


def curriculum(steps: int, identities: int, per_cycle: int, in_order: bool) -> list[Stage]:
    """The paper's: real people, then cycles that each add synthetic ones, then real people from the best cycle."""
    first, last, count = real_stage(steps), round(_AFTER_CYCLES_SHARE * steps), math.ceil(identities / per_cycle)
    between = steps - first.steps - last
    if between < count or not last:
        raise ValueError(f"{steps} steps are too few for {count} cycles: raise the steps or the identities per cycle")
    cycles = [
        Stage(
            f"cycle-{number}",
            between * number // count - between * (number - 1) // count,
            synthetic=number * per_cycle,
            rate=_LATER_RATE,
            shuffled=not in_order,
        )
        for number in range(1, count + 1)
    ]
    names = tuple(cycle.name for cycle in cycles)
    return [first, *cycles, Stage("fine-tune", last, synthetic=0, rate=_LATER_RATE, from_best_of=names)]


@dataclass(frozen=True)
class StagePlan:
    """Which stages a user asked for.

    Attributes:
        choice: One of `STAGE_PLANS`, or your own stages. With both kinds of people, `auto` is pre-training if the
            preset has that. Otherwise it is the curriculum where that suits: few synthetic people, for a new network
            that is not robust.
        in_order: The curriculum adds identities in their set's order, as the paper does for its merged set.
    """

    choice: str | Sequence[Stage] = "auto"
    identities_per_cycle: int | None = None
    in_order: bool = False

    @property
    def per_cycle(self) -> int:
        return IDENTITIES_PER_CYCLE if self.identities_per_cycle is None else self.identities_per_cycle

    def stages(
        self, steps: int, real: int, synthetic: int, suits_cycles: bool, adapting: Adapting | None
    ) -> list[Stage]:
        """For a run of so many steps, with so many people of each kind. A run that pre-trains has `adapting`."""
        require_at_least(1, identities_per_cycle=self.per_cycle)
        if not isinstance(choice := self.choice, str):
            return _checked(list(choice), real, synthetic)
        require_choice(STAGE_PLANS, stages=choice)
        if not steps:
            return []
        if choice == "auto":
            if not (real and synthetic):
                choice = "all-at-once"
            elif self.identities_per_cycle or self.in_order:
                choice = "curriculum"
            elif adapting:
                choice = "pretrain"
            else:
                choice = "curriculum" if synthetic <= _MOST_IN_CYCLES and suits_cycles else "all-at-once"
        if choice == "all-at-once":
            return _checked(all_at_once(steps), real, synthetic)
        if not (real and synthetic):
            raise ValueError(f"the stages of `{choice}` need both real and synthetic people")
        if choice == "pretrain":
            return _checked(pretrain_then_fine_tune(steps, real, adapting or Adapting()), real, synthetic)
        return _checked(curriculum(steps, synthetic, self.per_cycle, self.in_order), real, synthetic)


def _checked(stages: list[Stage], real: int, synthetic: int) -> list[Stage]:
    earlier: set[str] = set()
    for stage in stages:
        if not isinstance(stage, Stage):
            raise ValueError(f"stages are one of {', '.join(STAGE_PLANS)}, or a list of `Stage`, not {stage!r}")
        if not re.fullmatch(r"[\w-]+", stage.name) or stage.name in earlier:
            raise ValueError(f"a stage's name is its folder's, so it must be one word, and its own: {stage.name!r}")
        if not earlier.issuperset(stage.from_best_of):
            raise ValueError(f"the stage {stage.name} can start only from earlier stages, not {stage.from_best_of}")
        require_at_least(1, **{f"the steps of the stage {stage.name}": stage.steps})
        require_at_least(0, synthetic=stage.synthetic or 0)
        if real * stage.real + len(range(synthetic)[: stage.synthetic]) < 2:
            raise ValueError(
                f"training needs at least two identities, and the stage {stage.name} has one identity or none"
            )
        earlier.add(stage.name)
    return stages
