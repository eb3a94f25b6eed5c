import numpy as np
import pytest
from shapely import LineString, MultiLineString

from fc_diffusers import CreasePromptPipeline, PromptFormat
from fc_diffusers.creases.drawing import draw_creases, fold_path
from fc_diffusers.studio.strokes import Stroke, as_creases, as_stroke

T = np.linspace(0, 1, 61)
PATHS = {
    "upright": (np.full(61, 96), 5 + 50 * T),
    "upright S": (96 + 8 * np.sin(7 * T), 5 + 50 * T),
    "leftward": (180 - 170 * T, 30 + 10 * np.sin(9 * T)),
    "step": (10 + 170 * T, 30 + 6 * np.tanh(80 * (T - 0.5))),
    "loop": (96 + 20 * np.cos(6.2 * T), 32 + 20 * np.sin(6.2 * T)),
}


@pytest.mark.parametrize("kind", ["graded", "binary"])
@pytest.mark.parametrize("name", PATHS)
def test_creases_follow_a_stroke_of_any_shape(name, kind):
    path, frame = np.transpose(PATHS[name]), PromptFormat(kind=kind)
    creases = as_creases(Stroke(path=path.tolist(), depths=[0.5]), frame)
    folds = MultiLineString([frame.to_pixels(fold_path(each, 200, frame)).tolist() for each in creases])
    assert folds.hausdorff_distance(LineString(path)) < 0.6


def test_a_crease_that_is_picked_up_and_put_down_is_drawn_as_before():
    frame = PromptFormat()
    for identity in CreasePromptPipeline()(5, seed=3).identities:
        again = [piece for each in identity.creases for piece in as_creases(as_stroke(each, frame), frame)]
        before, after = (draw_creases(each, frame).astype(int) for each in (identity.creases, again))
        assert np.abs(after - before).sum() < 0.08 * before.sum()
