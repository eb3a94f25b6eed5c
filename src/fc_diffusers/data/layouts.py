"""Whose photo a file is, by where it lies."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from fc_diffusers.data.clips import clip_of

_SPLITS = {
    "train": "train(ing)?",
    "test": "test(ing)?",
    "gallery": "galler(y|ies)|enroll?(ment)?|references?",
    "probe": "probes?|quer(y|ies)",
    "other": "val|valid|validation|dev|devel|development|eval|evaluation|holdout|world",
}
_SITTING = re.compile(r"(session|sitting|visit|day)[\W_]*\d+", re.IGNORECASE)
# The authors keep a test set's gallery in `train`, and its probes in `test`.
_ROLE_FOLDERS = ({"train": "gallery", "test": "probe"}, {"gallery": "gallery", "probe": "probe"})


def _split_of(name: str) -> str | None:
    name = re.sub(r"[\W_]*(set|data|split|images|photos)$", "", name.lower())
    return next((split for split, pattern in _SPLITS.items() if re.fullmatch(pattern, name)), None)


def identities_by_place(folder: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """The `identity` column for photos at these paths in `folder`, and `role` if the layout gives one."""
    photos = [PurePosixPath(name) for name in names]
    loose = [photo for photo in photos if len(photo.parts) == 1]
    if len(loose) == len(photos):
        return {"identity": [PurePosixPath(clip_of(photo.name) or photo).stem for photo in photos]}
    if loose:
        raise ValueError(f"{folder / loose[0]} is in no identity's folder, and the other photos are: move it")
    tops = [photo.parts[0] for photo in photos]
    if all(map(_SITTING.fullmatch, {*tops})):
        raise ValueError(
            f"{folder} holds sittings, such as {tops[0]}, not identities: "
            "put each person's folder on top, or give metadata.csv an identity column"
        )
    splits = {top: _split_of(top) for top in tops}
    kinds = {*splits.values()}
    # Val and Dev are also people's names, so beside other folders it takes a training split and a second one.
    if None in kinds and not ("train" in kinds and len(kinds) > 2):
        return {"identity": tops}
    roles = next((each for each in _ROLE_FOLDERS if each.keys() == kinds), None)
    if roles and all(len(photo.parts) > 2 for photo in photos):
        identities = [photo.parts[1] for photo in photos]
        # Splits that share no person are a training set and a test set, and must not be read as one.
        if len({*identities}) < len({*zip(tops, identities, strict=True)}):
            return {"identity": identities, "role": [roles[str(splits[top])] for top in tops]}
    example = next(top for top, split in splits.items() if split)
    raise ValueError(f"{folder} holds splits, not identities: name one, such as {folder / example}")
