import numpy as np
import pytest

from fc_diffusers.evaluation.comparison import Comparison
from fc_diffusers.evaluation.pairs import ScoredPairs


def test_pairing_shows_a_gain_that_separate_intervals_hide():
    rng, people = np.random.default_rng(0), np.indices((120, 120)).reshape(2, -1) // 4
    genuine, noise = people[0] == people[1], rng.standard_normal(120**2)
    ease = rng.normal(2, 1, 30)[people[0]]
    runs = {gain: ScoredPairs(noise + genuine * (ease + gain), genuine, people) for gain in (0, 0.2, 0.4)}
    comparison = Comparison()
    for title, gains in {"base": [0], "twin": [0], "better": [0.2, 0.4]}.items():
        comparison.add(title, [runs[gain] for gain in gains])
    base, twin, better = comparison.rows
    assert twin["eer_change_from_real_interval_points"] == [0, 0]
    assert better["eer_percent"] == pytest.approx(50 * (runs[0.2].metrics.eer + runs[0.4].metrics.eer))
    assert better["eer_interval_percent"][1] > base["eer_interval_percent"][0]
    assert better["eer_change_from_real_interval_points"][1] < 0
