"""What `crop` made of each file, written down as it goes, so that it can stop anywhere and resume."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_NAME = ".journal.jsonl"


class Outcome(NamedTuple):
    """Paths are relative to their folders.

    Attributes:
        stamp: The source's size and the time of its last change.
        problem: Why there are no crops, or what else was wrong. It follows the source's name.
    """

    source: str
    stamp: list[int]
    crops: list[str]
    problem: str


def stamp_of(path: Path) -> list[int]:
    with suppress(OSError):  # reading it will say why
        return [(status := path.stat()).st_size, status.st_mtime_ns]
    return []


def read_journal(out: Path) -> dict[str, Outcome]:
    """The last outcome of each source."""
    outcomes, path = {}, out / _NAME
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, TypeError):  # a kill may have cut it short
            outcome = Outcome(**json.loads(line))
            outcomes[outcome.source] = outcome
    return outcomes


def note(out: Path, outcome: Outcome) -> None:
    with (out / _NAME).open("a", encoding="utf-8") as journal:
        journal.write(f"\n{json.dumps(outcome._asdict())}")
