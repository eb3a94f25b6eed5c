"""This process's place among those that work together."""

from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

from fc_diffusers.models.precision import best_device


def ranks() -> PartialState:
    # Unless it is told that they are on the CPU, accelerate takes each of torchrun's processes for the only one.
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU") or best_device().type == "cpu")
