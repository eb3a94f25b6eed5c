from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from fc_diffusers.data.people import People
from fc_diffusers.evaluation.protocol import match_mean_colour, refuse_overlap, require_pairs, score_people
from fc_diffusers.evaluation.verification import colour_controls


def test_roles_decide_the_pairs(other_photos):
    people = People.load([other_photos])
    metrics = score_people(match_mean_colour, people).metrics
    assert (metrics.genuine_pairs, metrics.impostor_pairs) == (6 * 3, 18 * 17 // 2 - 18)
    metrics = score_people(
        match_mean_colour, replace(people, roles=np.array(["gallery", "probe", "probe"] * 6))
    ).metrics
    assert (metrics.genuine_pairs, metrics.impostor_pairs) == (12, 60)


def test_mean_colour_sees_tone_until_the_protocol_is_tone_blind(photos):
    in_colour, blind = colour_controls(People.load([photos]), blind=True).values()
    assert in_colour.metrics.eer < 0.05
    assert blind.metrics.eer == pytest.approx(0.5, abs=0.05)


def test_people_who_give_no_rates_are_refused(photos):
    people = People.load([photos])
    with pytest.raises(ValueError, match="only one identity"):
        require_pairs(people.only(people.roster[:1]), "this")
    with pytest.raises(ValueError, match="no genuine pairs"):
        require_pairs(people.select(np.arange(len(people)) % 3 == 0), "this")


def resaved(pixels):
    file = BytesIO()
    Image.fromarray(pixels).resize((300, 100)).save(file, "JPEG", quality=92)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("disguise", [np.copy, np.fliplr, resaved, lambda pixels: pixels[..., ::-1].copy()])
def test_a_photo_on_both_sides_is_found(photos, other_photos, disguise):
    training, test = People.load([photos]), People.load([other_photos])
    refuse_overlap(training, test, "")
    test.images[4] = disguise(training.images[7])
    with pytest.raises(ValueError, match=f"{training.names[7]} and {test.names[4]}"):
        refuse_overlap(training, test, "training and test")


def test_a_person_on_both_sides_is_found(photos):
    people = People.load([photos])
    first = np.arange(len(people)) < 4
    with pytest.raises(ValueError, match="identity 'p100-1' is in both"):
        refuse_overlap(people.select(first), people.select(~first), "training and test")
