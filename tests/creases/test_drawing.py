import numpy as np
import pytest

from fc_diffusers import Crease, PromptFormat
from fc_diffusers.creases.drawing import draw_creases


def level(y, depth=0.5):
    return [Crease("principal", tuple((x, y) for x in (1, 4, 6, 8, 11)), (depth,))]


@pytest.mark.parametrize("y", [3.0, 5.37, 8.91])
def test_a_graded_stroke_has_its_place_depth_and_width(y):
    column = draw_creases(level(y), PromptFormat(120, 240, stroke_width=5, grid_height=1))[:, 120] / 255
    rows = np.arange(120)
    assert np.average(rows, weights=column) == pytest.approx(10 * y - 0.5, abs=0.03)
    np.testing.assert_allclose(column, 0.5 * 0.5 ** ((rows - 10 * y + 0.5) / 2.5) ** 2, atol=0.012)


def test_a_binary_stroke_ignores_depth_and_keeps_to_its_frame():
    image = draw_creases(level(6, 0.01), PromptFormat(120, 120, "binary", 4, grid_width=0.6, grid_height=0.6))
    assert set(np.unique(image)) == {0, 255}
    assert np.flatnonzero(image[:, 60]).tolist() == [58, 59, 60, 61]
    assert np.flatnonzero(image[60])[[0, -1]] == pytest.approx([30, 89], abs=1)


def test_curves_off_the_canvas_draw_nothing():
    assert not draw_creases(level(-9) + level(30), PromptFormat()).any()
