"""Which of a folder's files may go to the Hub."""

import json
from pathlib import Path
from typing import Any

from fc_diffusers.data.folders import MANIFEST_NAME, read_manifest
from fc_diffusers.data.sets import (
    AUDIT_NAME,
    AUDIT_PLOT_NAME,
    PREPARED,
    PREVIEW_NAME,
    SHEET_NAME,
    finished_shards,
    is_set,
)
from fc_diffusers.hub.checkpoints import BUNDLED, check_weights, model_files
from fc_diffusers.hub.upload import upload


def _real_people(folder: Path, manifest: dict[str, Any]) -> str | None:
    if manifest["kind"] == PREPARED:
        return "holds real people's photos and edge maps"
    if manifest["settings"]["real_photos"]:
        return "holds real people's photos, and mates made from them"
    audit = folder / AUDIT_NAME
    if audit.is_file() and json.loads(audit.read_bytes())["audit"]["private"]["copied_rows"]:
        return "holds real people's photos, by its audit"
    return None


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
        if (reason := _real_people(folder, read_manifest(folder) or {})) and not allow_real_photos:
            raise ValueError(f"{folder} {reason}: if they agreed, give --allow-real-photos (allow_real_photos=True)")
        beside = ("README.md", MANIFEST_NAME, SHEET_NAME, PREVIEW_NAME, AUDIT_NAME, AUDIT_PLOT_NAME)
        files = [*shards, *(folder / name for name in beside if (folder / name).is_file())]
        return upload(folder, files, repo_id, "dataset", private, token)
    files = model_files(folder)
    if not any(file.suffix == ".safetensors" for file in files):
        raise ValueError(f"{folder} holds no finished model or set; photos are never sent as a plain folder")
    check_weights(folder)
    return upload(folder, files, repo_id, "model", private, token)
