"""A stored set: shards, a card, a picture and a manifest, written so that a run can stop anywhere and resume."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fc_diffusers.data.folders import check_folder, claim_folder, read_manifest, write_atomically, write_manifest
from fc_diffusers.data.shards import encode_shard
from fc_diffusers.hub.cards import render_card

GENERATED, PREPARED = "generated set", "prepared set"
SHEET_NAME, PREVIEW_NAME, AUDIT_NAME, AUDIT_PLOT_NAME = "contact_sheet.png", "preview.png", "audit.json", "audit.png"


def is_set(folder: Path) -> bool:
    return (read_manifest(folder) or {}).get("kind") in (GENERATED, PREPARED)


def is_generated(folder: Path) -> bool:
    return (read_manifest(folder) or {}).get("kind") == GENERATED


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _is_intact(shard: Path) -> bool:
    return shard.is_file() and shard.stem.endswith(_digest(shard.read_bytes()))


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


class SetWriter:
    """Shards are named by their content: that finds damage, and stops `datasets` from serving stale cached rows."""

    def __init__(self, folder: Path, kind: str, settings: dict[str, Any]) -> None:
        self.folder, self.kind, self.settings = folder, kind, settings
        self.shards: dict[int, Path] = {}
        for shard in (folder / "data").glob("train-[0-9]*-*.parquet"):
            if _is_intact(shard):
                self.shards[int(shard.stem.split("-")[1])] = shard
            else:
                shard.unlink()

    def write(self, index: int, rows: Sequence[dict[str, Any]]) -> None:
        content = encode_shard(rows)
        shard = self.folder / "data" / f"train-{index:05d}-{_digest(content)}.parquet"
        shard.parent.mkdir(exist_ok=True)
        write_atomically(shard, content)
        self.shards[index] = shard

    def finish(self, card_template: str, **card_values: Any) -> None:
        names = [f"data/{self.shards[index].name}" for index in sorted(self.shards)]
        write_atomically(self.folder / "README.md", render_card(card_template, shards=names, **card_values))
        write_manifest(self.folder, self.kind, self.settings, shards=names)


@contextmanager
def write_set(folder: Path, kind: str, settings: dict[str, Any]) -> Iterator[SetWriter]:
    with claim_folder(folder, kind, settings) as manifest:
        if "shards" not in manifest:
            # This card lists no existing file, so `load_dataset` fails instead of returning part of the set.
            write_atomically(folder / "README.md", render_card("unfinished_set"))
        yield SetWriter(folder, kind, settings)
