import json
from itertools import combinations, islice

import numpy as np
import pytest
from scipy.interpolate import BPoly

from fc_diffusers import Crease, Identity
from fc_diffusers.creases import identity as identity_module
from fc_diffusers.creases.curves import perturb
from fc_diffusers.creases.grid import Span, draw_mask
from fc_diffusers.creases.identity import MIN_CURVE_DISTANCE, draw_identities

PEOPLE = list(islice(draw_identities("grid", 3), 247))


def test_masks_follow_the_papers_distribution():
    rng = np.random.default_rng(0)
    principal = [sum(span.cells == 6 for span in draw_mask(rng)) for _ in range(4000)]
    for count in range(7):
        expected = np.mean([(1 <= count <= rows) / rows for rows in range(3, 7)])
        assert principal.count(count) / 4000 == pytest.approx(expected, abs=0.02)


def test_a_set_of_the_papers_size_shares_no_mask_and_uses_both_degrees():
    assert len({person.mask for person in PEOPLE}) == len(PEOPLE)
    assert {len(c.points) - 2 for p in PEOPLE for c in p.creases if c.kind == "principal"} == {3, 4}


def test_identities_with_one_mask_have_different_curves(monkeypatch):
    monkeypatch.setattr(identity_module, "UNIQUE_MASK_RUN", 1)
    monkeypatch.setattr(identity_module, "draw_mask", lambda rng: (Span(2, 0, 6),))
    heights = [person.creases[0].trace(8)[:, 1] for person in islice(draw_identities("grid", 0), 50)]
    assert min(np.sqrt(np.mean((a - b) ** 2)) for a, b in combinations(heights, 2)) >= MIN_CURVE_DISTANCE - 1e-6


def test_points_stay_within_reach_of_their_cells():
    for person in PEOPLE:
        for span, crease in zip(person.mask, person.creases, strict=True):
            x = np.linspace(2 * span.first_cell + 1, 2 * (span.first_cell + span.cells) - 1, len(crease.points))
            assert np.abs(np.array(crease.points) - np.c_[x, np.full_like(x, 2 * span.row + 1)]).max() <= 0.601


def test_a_principal_crease_reproduces_a_polynomial_of_its_degree():
    cubic = np.polynomial.Polynomial([5, 0.3, -0.08, 0.005])
    x, y = Crease("principal", tuple((x, cubic(x)) for x in (1, 3, 6.5, 8, 11))).trace(40).T
    np.testing.assert_allclose(y, cubic(x), atol=1e-9)


def test_a_minor_crease_is_a_bezier_curve():
    points = ((1, 3), (2.2, 2.4), (3, 3.3))
    expected = BPoly(np.array(points)[:, None], [0, 1])(np.linspace(0, 1, 9))
    np.testing.assert_allclose(Crease("minor", points).trace(9), expected)


def test_cpd_moves_every_point_slightly_along_one_axis():
    rng = np.random.default_rng(0)
    for crease in (crease for person in PEOPLE[:40] for crease in person.creases):
        moves = np.abs(np.array(perturb(crease, rng).points) - crease.points)
        assert (moves.max(axis=0) <= (0.301, 0.401)).all()
        assert moves.any()
        assert not moves.min(axis=1).any()


def test_identities_survive_json():
    for person in (PEOPLE[0], Identity(1, 2, tone=(90, 60, 40))):
        assert Identity.from_dict(json.loads(json.dumps(person.to_dict()))) == person
    with pytest.raises(ValueError, match="format version 99"):
        Identity.from_dict(PEOPLE[0].to_dict() | {"format_version": 99})


def test_unordered_points_are_refused():
    with pytest.raises(ValueError, match="left to right"):
        Crease("principal", ((3, 1), (2, 1), (5, 1)))
