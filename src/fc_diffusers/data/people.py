"""Photos with their people, in memory."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fc_diffusers.creases.edges import shrink_to_cover

if TYPE_CHECKING:
    from fc_diffusers.data.foreheads import Sets

# No verifier reads more, and phone photos at their own size would fill memory.
_COVER = (224, 224)


@dataclass(frozen=True)
class People:
    """Attributes:
    names: Where each photo came from, for messages.
    roles: `gallery` or `probe` for each photo, or empty text where the set has no `role` column.
    """

    images: list[np.ndarray]
    identities: np.ndarray
    names: np.ndarray
    roles: np.ndarray

    @classmethod
    def load(
        cls, folders: Sequence[str | Path], where: Sequence[str] = (), cover: tuple[int, int] = _COVER
    ) -> "People":
        """One identity name is one person, in whichever of the folders it occurs.

        Args:
            where: See `select_rows`.
            cover: Larger photos are shrunk until they just have this height and width.
        """
        from fc_diffusers.data.foreheads import load_foreheads, select_rows  # `datasets` takes a second to import

        return cls.of(select_rows({folder: load_foreheads(folder) for folder in folders}, where), cover)

    @classmethod
    def of(cls, sets: "Sets", cover: tuple[int, int] = _COVER) -> "People":
        from fc_diffusers.data.foreheads import iter_pixels

        images, identities, names, roles = [], [], [], []
        for folder, foreheads in sets.items():
            columns = foreheads.column_names
            images += [shrink_to_cover(pixels, *cover) for pixels in iter_pixels(foreheads)]
            identities += foreheads["identity"][:]
            files = foreheads["file_name"] if "file_name" in columns else (f"row {i}" for i in range(len(foreheads)))
            names += [str(Path(folder) / file) for file in files]
            roles += [role.lower() for role in foreheads["role"]] if "role" in columns else [""] * len(foreheads)
        return cls(images, np.array(identities, str), np.array(names, str), np.array(roles, str))

    def __len__(self) -> int:
        return len(self.images)

    @cached_property
    def roster(self) -> list[str]:
        """Identities, in the order in which they first occur."""
        return list(dict.fromkeys(self.identities.tolist()))

    @cached_property
    def first_of(self) -> np.ndarray:
        """For each photo, the index of its identity's first."""
        _, firsts, labels = np.unique(self.identities, return_index=True, return_inverse=True)
        return firsts[labels]

    @property
    def is_first(self) -> np.ndarray:
        return self.first_of == np.arange(len(self))

    def select(self, kept: np.ndarray) -> "People":
        return People(list(compress(self.images, kept)), self.identities[kept], self.names[kept], self.roles[kept])

    def only(self, identities: Sequence[str]) -> "People":
        return self.select(np.isin(self.identities, identities))

    def plus(self, other: "People") -> "People":
        texts = (
            np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("identities", "names", "roles")
        )
        return People(self.images + other.images, *texts)

    def map(self, transform: Callable[[np.ndarray], np.ndarray]) -> "People":
        return replace(self, images=[transform(image) for image in self.images])

    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join([*self.identities, *self.roles]).encode())
        for image in self.images:
            digest.update(image.tobytes())
        return digest.hexdigest()[:16]
