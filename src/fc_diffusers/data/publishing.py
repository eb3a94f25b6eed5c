"""Which of a folder's files may go to the Hub."""

import re
from pathlib import Path

from fc_diffusers.data.finding import PREVIEW_NAME
from fc_diffusers.data.findings import Findings
from fc_diffusers.data.sets import (
    AUDIT_NAME,
    AUDIT_PLOT_NAME,
    PREPARED,
    SHARD_NAME,
    SHEET_NAME,
    finished_shards,
    is_set,
    set_provenance,
)
from fc_diffusers.hub.checkpoints import BUNDLED, check_weights, model_files
from fc_diffusers.hub.provenance import FEW_PEOPLE, PROVENANCE_NAME
from fc_diffusers.hub.upload import upload
from fc_diffusers.runtime.folders import MANIFEST_NAME, read_manifest

# The Hub allows 10,000 files in a folder, which holds two sets while one replaces the other.
_SHARDS_PER_FOLDER = 4000
_OVERRULE = "give --allow-real-photos (allow_real_photos=True)"


def _refuse_real_people(folder: Path) -> None:
    manifest, findings, provenance = read_manifest(folder) or {}, Findings.read(folder), set_provenance(folder)
    for holds, what in (
        (manifest["kind"] == PREPARED, "real people's photos and edge maps"),
        (manifest["settings"].get("real_photos"), "real people's photos, and mates made from them"),
        (findings.copied_rows, "real people's photos, by its audit"),
    ):
        if holds:
            raise ValueError(f"{folder} holds {what}: if they agreed, {_OVERRULE}")
    if provenance.people < FEW_PEOPLE and not findings.covers(provenance):
        seen = f"only {provenance.people}" if provenance.people else "an unknown number of"
        raise ValueError(
            f"{folder} may hold copies of real people, as its generator learned from {seen} people: first run "
            f"`fc-diffusers evaluate` with all of their photos as --training, or if they agreed, {_OVERRULE}"
        )


def _set_contents(folder: Path, shards: list[Path]) -> dict[str, Path | bytes]:
    """By their names on the Hub, where a large set's shards are spread over folders."""

    def place(name: str, number: int) -> str:
        return f"data/{number // _SHARDS_PER_FOLDER:02d}/{name}" if len(shards) > _SHARDS_PER_FOLDER else f"data/{name}"

    contents: dict[str, Path | bytes] = {place(shard.name, number): shard for number, shard in enumerate(shards)}
    for name in ("README.md", MANIFEST_NAME):
        if (folder / name).is_file():
            text = (folder / name).read_bytes().decode(errors="surrogateescape")
            text = re.sub(SHARD_NAME, lambda match: place(match["name"], int(match["number"])), text)
            contents[name] = text.encode(errors="surrogateescape")
    beside = (SHEET_NAME, PREVIEW_NAME, AUDIT_NAME, AUDIT_PLOT_NAME, PROVENANCE_NAME)
    return contents | {name: folder / name for name in beside if (folder / name).is_file()}


def publish(
    folder: str | Path, repo_id: str, private: bool = True, allow_real_photos: bool = False, token: str | None = None
) -> str:
    """Upload a model or a finished set with its card, and return its address.

    Only the model's or the set's own files go. Logs, sample sheets, training states and all else in the folder stay.
    """
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        if not (BUNDLED / folder).is_dir():
            raise FileNotFoundError(f"{folder} is not a folder")
        folder = BUNDLED / folder
    if is_set(folder):
        shards = finished_shards(folder)
        if not allow_real_photos:
            _refuse_real_people(folder)
        return upload(folder, _set_contents(folder, shards), repo_id, "dataset", private, token)
    files = model_files(folder)
    if not any(file.suffix == ".safetensors" for file in files):
        raise ValueError(f"{folder} holds no finished model or set; photos are never sent as a plain folder")
    check_weights(folder)
    return upload(folder, files, repo_id, "model", private, token)
