"""Saved training states: `checkpoint-N` folders, which appear whole or not at all."""

import shutil
from pathlib import Path

from accelerate import Accelerator
from safetensors import SafetensorError


def saved_states(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted((path for path in folder.glob("checkpoint-*") if path.name.partition("-")[2].isdigit()), key=step_of)


def step_of(state: Path) -> int:
    return int(state.name.partition("-")[2])


def save_state(accelerator: Accelerator, folder: Path, step: int, keep: int) -> None:
    partial, state = folder / ".checkpoint.part", folder / f"checkpoint-{step}"
    try:
        accelerator.save_state(partial)
    except (OSError, RuntimeError, SafetensorError) as error:  # each writer reports a full disk in its own way
        shutil.rmtree(partial, ignore_errors=True)
        raise OSError(f"could not write {state} (is the disk full?): {' '.join(str(error).split())}") from error
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        if state.exists():
            _discard(state)
        partial.rename(state)
        for old in [each for each in saved_states(folder) if step_of(each) <= step][:-keep]:
            _discard(old)
    accelerator.wait_for_everyone()


def _discard(state: Path) -> None:
    # Renamed first, so that a kill cannot leave part of a state under a real name.
    bin_ = state.with_name(".checkpoint.old")
    shutil.rmtree(bin_, ignore_errors=True)
    shutil.rmtree(state.rename(bin_))


def load_state(accelerator: Accelerator, state: Path) -> int:
    try:
        accelerator.load_state(state)
    except Exception as error:  # unpickling damaged bytes can raise anything
        raise ValueError(
            f"{state} is damaged ({type(error).__name__}): delete it to resume from an earlier one"
        ) from error
    return step_of(state)
