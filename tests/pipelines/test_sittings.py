"""Brow raise, light, the phone and the ground truth, judged on the images alone."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fc_diffusers import Crease, CreasePromptPipeline, extract_crease_map, verification_metrics
from fc_diffusers.creases.tones import MONK_SCALE
from fc_diffusers.evaluation.following import crease_correlations
from fc_diffusers.models.amounts import CaptureAmounts
from fc_diffusers.verification.protocol import match_mean_colour

PEOPLE = CreasePromptPipeline()(8, seed=21)
NOTHING = dict.fromkeys(vars(CaptureAmounts()), 0)


def arrays(images):
    return np.stack([np.asarray(image) for image in images])


def with_one_crease(*points):
    crease = Crease("principal", points, (0.3,))
    return CreasePromptPipeline()(identities=[replace(each, creases=(crease,), spots=()) for each in PEOPLE.identities])


def log_brightness(pipe, prompts, **options):
    return np.log(pipe(prompts, output_type="np", **options).images.mean(3) + 0.03).mean(0)


@pytest.fixture(scope="module")
def crowd(pipe):
    return pipe(CreasePromptPipeline()(100, 3, seed=22))


def test_raising_the_brows_deepens_and_lifts_the_same_folds_and_brings_them_closer(pipe):
    depths = [
        np.mean([*map(extract_crease_map, arrays(pipe(PEOPLE, brow_raise=raised).images))]) for raised in (0, 0.5, 1)
    ]
    assert 1.5 * depths[0] < depths[1] < depths[2] / 1.5
    rows = [
        log_brightness(pipe, with_one_crease((0, y), (6, y), (12, y)), brow_raise=raised)[:, 60:130].mean(1)
        for y in (4, 9)
        for raised in (0.5, 1)
    ]
    upper, upper_raised, lower, lower_raised = (np.diff(each, 2).argmax() for each in rows)
    assert 0 < upper - upper_raised < lower - lower_raised


def test_a_folds_shadow_moves_with_the_light(pipe):
    level = with_one_crease((0, 6), (6, 6), (12, 6))
    change = (log_brightness(pipe, level, light=(0, 1)) - log_brightness(pipe, level, light=(0, -1))).mean(1)
    assert change[33:37].mean() - change[27:31].mean() > 0.02, "the far wall of a valley faces the light"
    change = (log_brightness(pipe, PEOPLE, light=(1, 0)) - log_brightness(pipe, PEOPLE, light=(-1, 0))).mean(0)
    assert change[:60].mean() < -0.1 < 0.1 < change[-60:].mean()


def test_masks_lie_on_the_creases_of_mates(crowd):
    def likeness(images, masks):
        return crease_correlations(masks, images).diagonal().mean()

    images, masks = arrays(crowd.images), arrays(crowd.crease_masks)
    assert likeness(images[1::3], masks[1::3]) > 0.75 > 0.5 > likeness(images[1::3], masks[::3])


def test_colour_is_a_poor_guide_to_identity_and_no_skin_burns_out(crowd):
    images = arrays(crowd.images)
    scores, same = match_mean_colour(images[1::3], images[::3]), np.eye(100, dtype=bool)
    assert 0.15 < verification_metrics(scores[same], scores[~same]).eer < 0.35
    assert (images >= 254).any(3).mean() < 0.001


def test_facts_say_what_the_camera_did_and_the_person_keeps_their_tone(crowd):
    firsts, mates = crowd.facts[::3], crowd.facts[1::3]
    assert [each["tone"] for each in firsts] == [each["tone"] for each in mates]
    colours = np.log(arrays(crowd.images).mean((1, 2)))
    change = colours[1::3] - colours[::3]
    for name, seen in {"exposure": change.mean(1), "warmth": change[:, 0] - change[:, 2]}.items():
        assert np.corrcoef([each["capture"][name] for each in mates], seen)[0, 1] > 0.8


def test_a_mate_whose_captures_are_all_zero_is_the_first_image(pipe, largest_difference):
    first, mate = pipe(PEOPLE[0], num_images_per_prompt=2, capture=0).images
    assert largest_difference([first], [mate]) <= 1


@pytest.mark.parametrize("part", sorted(NOTHING))
def test_each_part_of_a_capture_changes_mates_alone(pipe, part):
    base = {"sparkle": {"highlights": 1}}.get(part, {})
    still, varied = (
        pipe(PEOPLE[0], num_images_per_prompt=3, capture=NOTHING | base | {part: amount}, output_type="np").images
        for amount in (0, 3)
    )
    assert np.abs(varied - still)[0].max() < 1 / 255 < np.abs(varied - still)[1:].max()


def test_every_tone_of_the_monk_scale_gets_the_same_folds(pipe):
    in_turn = pipe(CreasePromptPipeline()(10, 2), skin_tone="monk").facts
    assert [each["tone"] for each in in_turn] == [*np.repeat(MONK_SCALE, 2)]
    depths = [
        np.mean([*map(extract_crease_map, arrays(pipe(PEOPLE, skin_tone=tone).images))]) for tone in MONK_SCALE[4:8]
    ]
    assert min(depths) > 0.75 * max(depths)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"brow_raise": 50}, "from 0 .* not 50"),
        ({"brow_raise": float("nan")}, "from 0"),
        ({"brow_raise": [0.1, 0.2]}, "2 values of brow_raise for 8"),
        ({"light": "left"}, r"\(right, up\)"),
        ({"light": (0, 1, 0)}, r"\(right, up\)"),
    ],
)
def test_wrong_conditions_are_explained(pipe, arguments, message):
    with pytest.raises(ValueError, match=message):
        pipe(PEOPLE, **arguments)


def test_a_model_without_a_relief_refuses_conditions(lines):
    with pytest.raises(ValueError, match="no relief"):
        lines(PEOPLE, brow_raise=0)


def test_mates_get_new_texture_of_the_same_strength_and_colour(pipe):
    made = pipe(CreasePromptPipeline()(8, 3, seed=3), capture=NOTHING | {"grain": 1}, output_type="np")
    fine = np.stack([image - cv2.GaussianBlur(image, (0, 0), 1.5) for image in made.images]).reshape(8, 3, -1, 3)
    first, second, third = fine.swapaxes(0, 1)
    np.testing.assert_allclose(second.std(1), first.std(1), rtol=0.15)
    for one, other in ((first, second), (second, third)):
        assert np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(one, other, strict=True)]) < 0.7
