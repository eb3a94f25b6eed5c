"""A training run's output folder."""

import math
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from fc_diffusers.data.folders import check_folder, claim_folder, write_atomically, write_manifest
from fc_diffusers.models.ranks import ranks
from fc_diffusers.training.settings import TrainingSettings

_KIND = "training run"


@contextmanager
def training_run(folder: Path, description: dict[str, Any], may_differ: Collection[str] = ()) -> Iterator[None]:
    """Hold `folder` for this run. The same run may enter again, to resume; any other is refused."""
    state = ranks()
    description = description | {"processes": state.num_processes}
    with ExitStack() as stack:
        check_folder(folder, _KIND, description, may_differ)
        state.wait_for_everyone()
        if state.is_main_process:
            stack.enter_context(claim_folder(folder, _KIND, description, may_differ))
            write_manifest(folder, _KIND, description)
        state.wait_for_everyone()
        yield
        state.wait_for_everyone()


def save_model(model: Any, folder: Path, card: str) -> None:
    """Save a model or a pipeline so that no file is ever half written. The card, which comes last, marks the end."""
    if not ranks().is_main_process:
        return
    staging = folder / ".model.part"
    shutil.rmtree(staging, ignore_errors=True)
    try:
        model.to("cpu").save_pretrained(staging)
        # Deepest first: `model_index.json` must not appear before the components that it names.
        for file in sorted((path for path in staging.rglob("*") if path.is_file()), key=lambda path: -len(path.parts)):
            target = folder / file.relative_to(staging)
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
    except SafetensorError as error:
        raise OSError(f"could not write the model to {folder}: {error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    write_atomically(folder / "README.md", card)


def with_overrides(
    settings: TrainingSettings, overrides: dict[str, Any], epochs: int | None, examples: int
) -> TrainingSettings:
    """A recipe's settings with the user's changes. Unless the user gave a number of steps, `epochs` decides it."""
    settings = replace(settings, **overrides)
    if epochs is None or "max_train_steps" in overrides:
        return settings
    per_step = settings.train_batch_size * settings.gradient_accumulation_steps * ranks().num_processes
    return replace(settings, max_train_steps=math.ceil(epochs * examples / per_step))
