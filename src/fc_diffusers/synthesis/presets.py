"""Named kinds of set: ours, and the rows of the paper's Table 1."""

from dataclasses import dataclass

from fc_diffusers.defaults import LIGHT_VARIATION, SHARED_TEXTURE


@dataclass(frozen=True)
class Part:
    """Attributes:
    source: Where identities come from: `bspline`, `diffedges`, `ddpm` (generated foreheads) or `photos` (real ones).
    """

    source: str
    variation: str
    images_per_identity: int


@dataclass(frozen=True)
class Preset:
    """A set's identities are divided evenly between its parts, in order."""

    title: str
    parts: tuple[Part, ...]
    shared_texture: float = 0.0
    light_variation: float = 0.0

    @property
    def sources(self) -> set[str]:
        return {part.source for part in self.parts}


_BSPLINE_VPD, _DIFFEDGES_VPD = Part("bspline", "vpd", 14), Part("diffedges", "vpd", 10)

PRESETS = {
    "default": Preset("B-spline identities", (Part("bspline", "cpd", 10),), SHARED_TEXTURE, LIGHT_VARIATION),
    "sa-permuteaug": Preset("SA-PermuteAug", (Part("ddpm", "permuteaug", 11),)),
    "ss-permuteaug": Preset("SS-PermuteAug", (Part("photos", "permuteaug", 11),)),
    "bspline-fc": Preset("BSpline-FC", (Part("bspline", "none", 10),)),
    "bspline-cpd": Preset("BSpline-CPD", (Part("bspline", "cpd", 10),)),
    "bspline-vpd": Preset("BSpline-VPD", (_BSPLINE_VPD,)),
    "diffedges-fc": Preset("DiffEdges-FC", (Part("diffedges", "none", 10),)),
    "diffedges-vpd": Preset("DiffEdges-VPD", (_DIFFEDGES_VPD,)),
    "merged-vpd": Preset("(DiffEdges + BSpline)-VPD", (_BSPLINE_VPD, _DIFFEDGES_VPD)),
}
