"""Timing calls and processes."""

import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SEED = secrets.randbelow(10**6)
# Work, what was measured, the baseline, and their ratio.
Rows = Iterator[tuple[str, str, str, str]]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_python(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a new process."""
    # A process inherits its parent's peak memory, so a small one stands between.
    parent = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
    parent += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-S", "-c", parent, sys.executable, *map(str, arguments)])
    return time.perf_counter() - start, int(peak) / (1e9 if sys.platform == "darwin" else 1e6)


def command(*arguments: object) -> tuple[float, float]:
    return run_python("-m", "fc_diffusers", *arguments)


def script(name: str, *arguments: object) -> tuple[float, float]:
    return run_python(Path(__file__).parents[2] / "train" / f"{name}.py", *arguments)


def cost(seconds_and_gigabytes: tuple[float, float]) -> str:
    return "{:.1f} s, {:.2f} GB".format(*seconds_and_gigabytes)
