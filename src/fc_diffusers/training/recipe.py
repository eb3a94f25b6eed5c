"""What the recipes of all generators have in common."""

from dataclasses import dataclass
from typing import Any, Protocol

from fc_diffusers.creases.edges import resize
from fc_diffusers.data.people import People
from fc_diffusers.models.skin import SkinModel
from fc_diffusers.training.loop import Objective
from fc_diffusers.training.settings import TrainingSettings

_LARGEST_SIDE = 1024


class GeneratorObjective(Objective, Protocol):
    @property
    def pipeline(self) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class GeneratorRecipe:
    """Attributes:
    widths: Of the UNet's levels.
    epochs: If set, the default length of a run, instead of the settings' number of steps.
    """

    name: str
    settings: TrainingSettings
    height: int = 64
    width: int = 192
    widths: tuple[int, ...] = (32, 64, 96)
    epochs: int | None = None

    def __post_init__(self) -> None:
        multiple = 2 ** len(self.widths)
        if any(side % multiple or not 32 <= side <= _LARGEST_SIDE for side in (self.height, self.width)):
            raise ValueError(
                f"resolution {self.height}×{self.width}: sides are multiples of {multiple}, 32 to {_LARGEST_SIDE}"
            )

    def describe(self) -> dict[str, Any]:
        """What, besides the settings and the photos, decides the trained model."""
        return {"preset": self.name, "resolution": [self.height, self.width], "block_out_channels": self.widths}

    def fit_skin(self, people: People) -> SkinModel:
        return SkinModel(self.height, self.width).fit(
            [resize(photo, self.height, self.width) for photo in people.images]
        )

    def objective(self, people: People, data_credit: str, mates: People) -> GeneratorObjective:
        """`mates` show how photos of one person differ."""
        raise NotImplementedError
