import numpy as np
import pytest

from fc_diffusers import extract_crease_map, extract_edges


def test_edges_match_the_authors_at_every_pixel(reference):
    recorded = np.load(reference / "edges.npz")
    for gray, edges in zip(recorded["gray"], recorded["edges"], strict=True):
        np.testing.assert_array_equal(extract_edges(gray), edges)


@pytest.mark.parametrize("image", [np.zeros((8, 8)), np.zeros((8, 8, 4), np.uint8), np.zeros((0, 8), np.uint8)])
def test_other_arrays_are_refused(image):
    with pytest.raises(ValueError, match="uint8 image"):
        extract_edges(image)


def test_crease_map_grades_horizontal_valleys_and_ignores_spots_and_vertical_lines():
    image = np.full((64, 192), 180, np.uint8)
    image[15:17, 20:120], image[40:42, 20:120] = 170, 140
    image[52:55, 60:63] = image[:, 160:162] = 120
    creases = extract_crease_map(image)
    assert 0 < 3 * creases[15, 70] < creases[40, 70]
    assert not creases[50:58].any()
    assert not creases[:, 140:].any()
