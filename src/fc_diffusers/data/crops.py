"""From a folder of faces, in photos and videos, to a folder of forehead crops."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from fc_diffusers.data.clips import frame_name
from fc_diffusers.data.crop_journal import Outcome, note, read_journal, stamp_of
from fc_diffusers.data.crop_reports import Tables, crop_table, preview, problem_table, read_tables
from fc_diffusers.data.finding import CROPPED, PREVIEW_NAME, RAW_SUFFIXES, VIDEO_SUFFIXES, as_text, find_recordings
from fc_diffusers.data.frames import best_frames
from fc_diffusers.data.shards import encode_png
from fc_diffusers.data.spreadsheets import write_csv
from fc_diffusers.hub.checksums import file_digest
from fc_diffusers.imaging.faces.cropping import NoForehead, forehead_in
from fc_diffusers.imaging.faces.networks import FaceNetworks, load_networks
from fc_diffusers.imaging.photos import read_photo
from fc_diffusers.imaging.sheets import save_png
from fc_diffusers.runtime.folders import check_folder, claim_folder, write_atomically, write_manifest
from fc_diffusers.runtime.ordered import in_threads

PROBLEMS_NAME = "problems.csv"
logger = logging.getLogger(__name__)


class Cropped(NamedTuple):
    """What `crop_faces` did.

    Attributes:
        files: How many photos and videos it found.
        crops: Paths in `folder`.
        problems: By file, why it gave no crop, or what else was wrong with it.
    """

    folder: Path
    files: int
    crops: list[str]
    problems: dict[str, str]


def crop_faces(faces: str | Path, out: str | Path, face_models: str | Path | None = None) -> Cropped:
    """Write the forehead of each photo, and of each video's best frames, to the same place under `out`.

    Run again, it crops only files that are new or have changed. A file that gives no crop gets a notice and a row in
    `out/problems.csv`, and the others are still cropped.
    """
    faces, out = Path(faces).expanduser(), Path(out).expanduser()
    if out.resolve().is_relative_to(faces.resolve()):
        raise ValueError(f"{out} is inside {faces}, where its crops would be taken for faces: choose another folder")
    sources, settings = [path.as_posix() for path in find_recordings(faces)], {"faces": as_text(faces.resolve().name)}
    tables, begun = read_tables(faces, sources), check_folder(out, CROPPED, settings) or {}
    outcomes = read_journal(out)
    _refuse_losses(faces, out, sources, outcomes, begun.get("tables", {}))
    networks, names = load_networks(face_models), _crop_names(sources, outcomes)
    with claim_folder(out, CROPPED, settings), logging_redirect_tqdm():
        left = [source for source in sources if not _is_done(faces, out, outcomes.get(source))]
        write_manifest(out, CROPPED, settings, tables=begun.get("tables", {}), unfinished=True)
        for gone in outcomes.keys() - {*sources}:  # so that another photo may take its crop's name
            note(out, Outcome(gone, [], [], ""))
        done = in_threads(partial(_crop, faces, out, names, networks), left)
        for outcome in tqdm(done, "Cropping", len(sources), initial=len(sources) - len(left), unit="file"):
            for outdated in {*outcomes.get(outcome.source, outcome).crops} - {*outcome.crops}:
                (out / outdated).unlink(missing_ok=True)
            note(out, outcome)
            outcomes[outcome.source] = outcome
            if outcome.problem:
                logger.warning("notice: %s %s", as_text(faces / outcome.source), outcome.problem)
        return _finish(out, settings, tables, [outcomes[source] for source in sources])


def _refuse_losses(
    faces: Path, out: Path, sources: Sequence[str], outcomes: Mapping[str, Outcome], tables: Mapping[str, str]
) -> None:
    for source in sorted(outcomes.keys() - {*sources}):
        if orphans := [out / crop for crop in outcomes[source].crops if (out / crop).exists()]:
            raise ValueError(
                f"{orphans[0]} was cropped from {faces / source}, which is gone: put that back, delete the crop, "
                "or choose a new folder"
            )
    for name, digest in tables.items():
        if (out / name).is_file() and file_digest(out / name) != digest:
            raise ValueError(
                f"{out / name} was edited, and would be written anew: move it away, and edit {faces / name} instead"
            )


def _crop_names(sources: Sequence[str], outcomes: Mapping[str, Outcome]) -> dict[str, str]:
    """a.jpg becomes a.png; but beside a.heic it becomes a.jpg.png. A crop that exists keeps its name."""
    plain = {
        source: PurePosixPath(source).with_suffix(".png").as_posix() for source in sources if not _is_video(source)
    }
    uses = Counter(name.casefold() for name in plain.values())
    names = {source: name if uses[name.casefold()] == 1 else f"{source}.png" for source, name in plain.items()}
    return names | {source: each.crops[0] for source, each in outcomes.items() if each.crops and source in plain}


def _is_video(source: str) -> bool:
    return PurePosixPath(source).suffix.lower() in VIDEO_SUFFIXES


def _is_done(faces: Path, out: Path, outcome: Outcome | None) -> bool:
    """A file with a problem is tried again, as the fault may have been the disk's, and so that it is told again."""
    if outcome is None or outcome.problem or not outcome.crops or outcome.stamp != stamp_of(faces / outcome.source):
        return False
    return all((out / crop).is_file() for crop in outcome.crops)


def _foreheads(path: Path, source: str, name: str, networks: FaceNetworks) -> tuple[dict[str, np.ndarray], str]:
    """Crops by their names, and any problem."""
    if path.suffix.lower() in RAW_SUFFIXES:
        return {}, "is a raw file: save it as JPEG or PNG"
    try:
        if _is_video(source):
            frames, problem = best_frames(path, networks)
            return {frame_name(source, frame.number): frame.pixels for frame in frames}, problem
        return {name: forehead_in(np.asarray(read_photo(path)), networks)}, ""
    except NoForehead as reason:
        return {}, str(reason)
    except OSError as error:
        return {}, f"cannot be read: {error.strerror or 'it does not exist'}"
    except ValueError as error:
        return {}, as_text(str(error).removeprefix(f"{path} "))


def _crop(faces: Path, out: Path, names: Mapping[str, str], networks: FaceNetworks, source: str) -> Outcome:
    stamp = stamp_of(faces / source)
    crops, problem = _foreheads(faces / source, source, names.get(source, ""), networks)
    for name, pixels in crops.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out / name, encode_png(pixels))
    return Outcome(source, stamp, [*crops], problem)


def _finish(out: Path, settings: dict[str, Any], tables: Tables, outcomes: Sequence[Outcome]) -> Cropped:
    by_source, digests = {each.source: each for each in outcomes}, {}
    write_manifest(out, CROPPED, settings, unfinished=True)  # a kill from here on must not pass for an edit
    for folder, table in tables.items():
        if len(rows := crop_table(folder, table, by_source)):
            write_csv(rows, out / (name := (folder / "metadata.csv").as_posix()))
            digests[name] = file_digest(out / name)
    write_csv(problem_table(outcomes), out / PROBLEMS_NAME)
    if crops := [crop for each in outcomes for crop in each.crops]:
        save_png(preview(out, crops), out / PREVIEW_NAME)
    write_manifest(out, CROPPED, settings, tables=digests)
    return Cropped(out, len(outcomes), crops, {each.source: each.problem for each in outcomes if each.problem})
