"""Drawing and exporting the people that the page describes."""

import threading
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fc_diffusers.creases.identity import MIXES, Identity
from fc_diffusers.creases.prompt import VARIATIONS
from fc_diffusers.data.sets import is_generated
from fc_diffusers.hub.checkpoints import PipelineFiles, weights_hash
from fc_diffusers.models.amounts import capture_parts
from fc_diffusers.pipelines.crease_prompts import CreasePromptPipeline
from fc_diffusers.pipelines.edge2fc import Edge2FCPipeline
from fc_diffusers.pipelines.scenes.sittings import skin_lifted
from fc_diffusers.runtime.folders import read_manifest
from fc_diffusers.studio.strokes import Stroke, as_creases, as_stroke
from fc_diffusers.synthesis.generate import generate

IMAGES_PER_PERSON = 10
# `datasets.load_dataset` reads a path as a pattern.
_PATTERN_MARKS = ("[", "]", "*", "?", "::")


class Person(BaseModel):
    """A seed's person, with the user's edits.

    Attributes:
        changed: By their numbers, those of the seed's creases that were moved, or erased (None).
        blank: None of the seed's creases is kept.
    """

    seed: int = Field(ge=0)
    mix: str
    tone: str | None = None
    blank: bool = False
    changed: dict[int, Stroke | None] = {}
    drawn: list[Stroke] = []


class Look(BaseModel):
    """How everybody's images are taken: the options of `generate` of the same names."""

    variation: str = "none"
    capture: dict[str, float] = {}
    brow_raise: float | None = None
    light: tuple[float, float] | None = None


class Drawing(NamedTuple):
    """A person as the page shows them.

    Attributes:
        strokes: The seed's own creases, unedited.
        rows: The scale and offset from a stroke's y to that in the first image, as raised brows lift the skin.
    """

    images: list[Image.Image]
    strokes: list[Stroke]
    rows: list[float]
    tone: str | None


class Workshop:
    def __init__(self, model: str) -> None:
        self.model, self.pipe, self._busy = model, Edge2FCPipeline.from_pretrained(model), threading.Lock()
        self.pipe.set_progress_bar_config(disable=True)

    def describe(self) -> dict[str, Any]:
        """What the model can do."""
        pipe = self.pipe
        return {
            "model": weights_hash(PipelineFiles.locate(self.model, "Edge2FCPipeline").folder),
            "size": [pipe.model_format.width, pipe.model_format.height],
            "images": IMAGES_PER_PERSON,
            "mixes": MIXES if pipe.creases else ["grid"],
            "variations": VARIATIONS,
            "amounts": capture_parts(pipe.relief is not None) if pipe.capture else [],
            "has_tone": pipe.skin is not None,
            "has_relief": pipe.relief is not None,
        }

    def _of_seed(self, person: Person) -> Identity:
        identity = CreasePromptPipeline(None, person.mix, self.pipe.creases)(seed=person.seed)[0].identity
        return replace(identity, creases=(), mask=()) if person.blank else identity

    def _edited(self, person: Person, own: Identity) -> Identity:
        frame, creases = self.pipe.model_format, []
        for number, crease in enumerate(own.creases):
            if number not in person.changed:
                creases.append(crease)
            elif stroke := person.changed[number]:
                creases += as_creases(stroke, frame)
        creases += (crease for stroke in person.drawn for crease in as_creases(stroke, frame))
        mask = () if person.changed or person.drawn else own.mask
        return replace(own, creases=tuple(creases), mask=mask, tone=person.tone)  # type: ignore[arg-type]

    def draw(self, person: Person, look: Look, images: int) -> Drawing:
        own, frame = self._of_seed(person), self.pipe.model_format
        prompts = CreasePromptPipeline(mix="grid")(1, images, look.variation, identities=[self._edited(person, own)])
        with self._busy:
            output: Any = self.pipe(prompts, **look.model_dump(exclude={"variation"}))
        edges, half = np.array([-1, 1]), (frame.height - 1) / 2
        sources = edges + skin_lifted(edges, 0 if look.brow_raise is None else look.brow_raise - own.brow_raise)
        rows = np.polyfit(half * (sources + 1), half * (edges + 1), 1).tolist()
        return Drawing(output.images, [as_stroke(each, frame) for each in own.creases], rows, output.facts[0]["tone"])

    def export(self, people: list[Person], look: Look, name: str) -> str:
        """Returns what to tell the user. An earlier export in that folder is set aside, never deleted."""
        if not name.strip():
            raise ValueError("Name a folder for the set.")
        if not people:
            raise ValueError("Nobody is kept yet: keep a person first.")
        folder = Path(name.strip()).expanduser().resolve()
        if mark := next((each for each in _PATTERN_MARKS if each in str(folder)), None):
            raise ValueError(f"The datasets library cannot open a folder with {mark} in its path: name another.")
        identities = [self._edited(person, self._of_seed(person)) for person in people]
        told = f"{len(people) * IMAGES_PER_PERSON} images of {len(people)} kept are in {folder}."

        def write() -> None:
            generate(folder, identities, IMAGES_PER_PERSON, model=self.model, **look.model_dump())

        with self._busy:
            try:
                write()
            except FileExistsError:
                if not (is_generated(folder) and (read_manifest(folder) or {})["settings"].get("given")):
                    raise ValueError(f"Nothing was written: {folder} holds something else, so name another.") from None
                asides = (folder.with_name(f"{folder.name}-earlier-{number}") for number in count(1))
                told += (
                    f" The earlier set is now {folder.rename(next(each for each in asides if not each.exists())).name}."
                )
                write()
        return told
