"""A person's skin as the bridge made it, and how it looks with the brows and the light elsewhere.

The relief's shading is known, so another raise or light only adds the difference to it.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fc_diffusers.models.codecs import PROFILE, FoldCodec
from fc_diffusers.models.condition import Condition
from fc_diffusers.models.relief import colour_of, depths_of, relief_of, slope

# A forehead slopes back, so a light beside the camera meets it from this far below. In portraits, the skin just above
# a crease is the brighter side.
_SLOPE = 0.5
# The profile of the bulges that raised brows push up between long folds. Those of relaxed skin are this share of them.
_BULGES, _RELAXED_SHARE = (0.2, 3, 10, 0.5, 6, 17), 0.14
# In image heights, down and across: a line must go on this far to raise a bulge, and its glints lie this near it.
_LONG, _NEAR = (0.025, 0.14), (0.025, 0.025)
# A line deepens more slowly than the bulges grow, and shadows are less red than lines are.
_LINE_GROWTH, _BUCKLING, _SHADOW_TINT = 0.4, 1.7, (1, 0.6, 0.6)
# A lit side cannot outshine the skin around it by more than this, in log brightness.
_BRIGHTEST = 0.3


@dataclass(frozen=True)
class Surface:
    """Planes on a canvas, a row for each person.

    Attributes:
        detail: In log luminance and two chromas, without tone and light.
        depths: The creases, from 0 to 1.
        shadings: Four planes: the creases as the bridge drew them; the hollows between bulges; and the bulges' shading
            under one unit of light to the right, and under one upward.
        texture: The part of the detail that neither the relief nor the spots explain.
        openness: 0 on a fold, and 1 on the skin between folds.
    """

    codec: FoldCodec
    appearance: Tensor
    detail: Tensor
    depths: Tensor
    shadings: Tensor
    texture: Tensor
    openness: Tensor

    @classmethod
    def of(cls, codec: FoldCodec, condition: Condition, maps: Tensor, state: Tensor, spots: Tensor) -> Surface:
        canvas, appearance = codec.canvas, condition.appearance
        amplitude, depths = canvas.without_field(canvas.amplitude(appearance)), depths_of(maps)
        detail, source = (canvas.to_planes(canvas.to_waves(each) * amplitude) for each in (state, condition.source))
        texture = detail - source
        detail -= torch.einsum("oc,bchw->bohw", canvas.opponents, spots)
        map_waves = canvas.to_waves(depths)
        nearness = (canvas.blurred(map_waves, *_NEAR) / 0.1).clamp(0, 1)
        glints = nearness * texture[:, :1] / math.sqrt(3)
        lines = codec.shading_in(condition) + glints
        long = torch.minimum(depths, 2 * canvas.blurred(map_waves, *_LONG).relu())
        bulges = relief_of(canvas, long, maps.new_tensor(_BULGES).expand(len(maps), -1))
        # The far wall of a valley faces the light.
        shadings = torch.cat([lines, bulges.hollows, slope(bulges.height, 3), -slope(bulges.height, 2)], dim=1)
        return cls(codec, appearance, detail, depths, shadings, texture, 1 - nearness)

    def shaded(self, rows: list[int], gains: Tensor, lights: Tensor) -> Tensor:
        """The detail of these people, with their folds `gains` times as high, under `lights`, (B, 2)."""
        lines, hollows, rightward, upward = self.shadings[rows].split(1, dim=1)
        right, up = lights[..., None, None].split(1, dim=1)
        grown, relaxed = (gains - 1).relu_(), _RELAXED_SHARE * gains.clamp(max=1)
        change = lines * (gains.clamp(max=1) * (1 + grown) ** _LINE_GROWTH - 1)
        # Skin first deepens its lines, and buckles only late.
        buckled = grown * (grown / _BUCKLING).clamp(max=1)
        change.addcmul_(hollows, buckled).addcmul_(rightward, right * (buckled + relaxed))
        change.addcmul_(upward, (up - _SLOPE) * buckled + up * relaxed)
        change /= 1 + change.relu() / _BRIGHTEST
        return self.detail[rows].addcmul_(change, self.shadow_colour(rows))

    def shadow_colour(self, rows: list[int]) -> Tensor:
        """What a unit of shading adds to these people's luminance and two chromas: (B, 3, 1, 1)."""
        return colour_of(self.appearance[rows, PROFILE]) * self.detail.new_tensor(_SHADOW_TINT)[:, None, None]
