"""A stored set: shards, a card, a picture and a manifest, written so that a run can stop anywhere and resume."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fc_diffusers.data.shards import write_rows
from fc_diffusers.hub.cards import render_card
from fc_diffusers.hub.checkpoints import BUNDLED, weights_hash
from fc_diffusers.hub.checksums import file_digest
from fc_diffusers.hub.provenance import PROVENANCE_NAME, Provenance
from fc_diffusers.runtime.folders import (
    check_folder,
    claim_folder,
    open_atomically,
    read_manifest,
    write_atomically,
    write_manifest,
)

GENERATED, PREPARED, EXPORTED = "generated set", "prepared set", "exported set"
SHEET_NAME, AUDIT_NAME, AUDIT_PLOT_NAME = "contact_sheet.png", "audit.json", "audit.png"
# Hidden, or `datasets` would take it for the whole training split of an image folder.
EXPORTED_PROVENANCE_NAME = f".{PROVENANCE_NAME}"
# On the Hub, and so in a copy from there, a large set's shards are in numbered folders.
SHARD_NAME = r"data/(\d+/)?(?P<name>train-(?P<number>\d{5})-[0-9a-f]{16}\.parquet)"
_SHARD_NAMES = "data/**/train-[0-9][0-9][0-9][0-9][0-9]-????????????????.parquet"


def is_set(folder: Path) -> bool:
    return (read_manifest(folder) or {}).get("kind") in (GENERATED, PREPARED)


def is_generated(folder: Path) -> bool:
    return (read_manifest(folder) or {}).get("kind") == GENERATED


def set_provenance(folder: Path) -> Provenance:
    """The real photos behind a generated set. One that has no record of them may still name bundled generators."""
    for name in (PROVENANCE_NAME, EXPORTED_PROVENANCE_NAME):
        if (folder / name).is_file():
            return Provenance.read(folder, name)
    if not is_generated(folder):
        return Provenance()
    settings = (read_manifest(folder) or {})["settings"]
    bundled = {weights_hash(index.parent): index.parent for index in BUNDLED.glob("*/model_index.json")}
    models = filter(None, (settings["model"], settings["source_model"]))
    return Provenance.joined([Provenance.read(bundled.get(each, folder)) for each in models])


def _digest(shard: Path) -> str:
    return file_digest(shard)[:16]


def _is_intact(shard: Path) -> bool:
    return shard.is_file() and shard.stem.endswith(_digest(shard))


def finished_shards(folder: Path) -> list[Path]:
    manifest = read_manifest(folder) or {}
    if "shards" not in manifest:
        raise ValueError(f"{folder} is an unfinished set: run the command that began it again")
    shards = [folder / name for name in manifest["shards"]]
    for shard in shards:
        if not _is_intact(shard):
            raise ValueError(f"{shard} is missing or damaged: run the command that wrote it again")
    return shards


def is_finished(folder: Path, kind: str, settings: dict[str, Any]) -> bool:
    """Whether `folder` holds all of this set. Writes nothing, and refuses a folder that holds anything else."""
    manifest = check_folder(folder, kind, settings) or {}
    return "shards" in manifest and all(_is_intact(folder / name) for name in manifest["shards"])


def written_shards(folder: Path) -> dict[int, Path]:
    """By number, in order."""
    return {int(shard.stem.split("-")[1]): shard for shard in sorted(folder.glob(_SHARD_NAMES), key=lambda s: s.name)}


def write_shard(folder: Path, index: int, rows: Iterable[dict[str, Any]]) -> None:
    """A shard is named by its content: that finds damage, and stops `datasets` from serving stale cached rows."""
    (folder / "data").mkdir(exist_ok=True)
    unnamed = folder / "data" / f".train-{index:05d}"
    with open_atomically(unnamed) as file:
        write_rows(file, rows)
    unnamed.replace(unnamed.with_name(f"train-{index:05d}-{_digest(unnamed)}.parquet"))


def _read_card(folder: Path) -> str:
    card = folder / "README.md"
    return card.read_bytes().decode(errors="surrogateescape") if card.is_file() else ""


def finish_set(folder: Path, kind: str, settings: dict[str, Any], card_template: str, **card_values: Any) -> None:
    """What the set's owner wrote on its card stays. In a set that was mended, only the names of shards change."""
    names = {number: shard.relative_to(folder).as_posix() for number, shard in written_shards(folder).items()}
    found, unfinished = _read_card(folder), render_card("unfinished_set")
    if re.search(SHARD_NAME, found):
        card = re.sub(SHARD_NAME, lambda match: names.get(int(match["number"]), match[0]), found)
    else:
        card = render_card(card_template, shards=names.values(), **card_values)
        if added := "\n".join(line for line in found.splitlines() if line not in unfinished.splitlines()):
            card += f"\n{added}\n"
    write_atomically(folder / "README.md", card.encode(errors="surrogateescape"))
    write_manifest(folder, kind, settings, shards=list(names.values()))


@contextmanager
def write_set(folder: Path, kind: str, settings: dict[str, Any]) -> Iterator[None]:
    """Hold `folder` for this set, with only intact shards left in it."""
    with claim_folder(folder, kind, settings):
        if not _read_card(folder):
            # This card lists no existing file, so `load_dataset` fails instead of returning part of the set.
            write_atomically(folder / "README.md", render_card("unfinished_set"))
        for shard in folder.glob(_SHARD_NAMES):
            if not _is_intact(shard):
                shard.unlink()
        yield
