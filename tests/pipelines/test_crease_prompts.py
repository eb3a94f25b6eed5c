import numpy as np
import pytest

from fc_diffusers import CreasePromptPipeline, PromptFormat
from fc_diffusers.creases.vpd import AUGMENTATIONS

draw = CreasePromptPipeline()


def pixels(prompts):
    return np.array([np.asarray(prompt.image) for prompt in prompts])


def test_a_prompt_does_not_depend_on_how_many_are_asked_for():
    few, many = draw(2, 3, "vpd", seed=7), draw(5, 6, "vpd", seed=7)
    np.testing.assert_array_equal(pixels(few), pixels(many[:3] + many[6:9]))
    assert (pixels(few) != pixels(draw(2, 3, "vpd", seed=8))).any()


def test_vpd_is_the_plain_prompt_and_all_thirteen():
    assert [prompt.variation for prompt in draw(1, 14, "vpd")] == ["none", *AUGMENTATIONS]
    assert len(AUGMENTATIONS) == 13


@pytest.mark.parametrize("prompt_format", [None, PromptFormat(128, 128, "binary", 1.05, 0.77, 0.77)])
@pytest.mark.parametrize("mix", ["deep", "grid"])
def test_no_prompt_is_blank_or_white(prompt_format, mix):
    drawn = (pixels(CreasePromptPipeline(prompt_format, mix)(250)) > 4).mean(axis=(1, 2))
    assert drawn.min() > 0.003
    assert drawn.max() < 0.6


def test_cpd_mates_stay_on_their_identitys_axes():
    for first, *mates in pixels(draw(10, 4, "cpd")).reshape(10, 4, 64, 192):
        heights = [np.average(np.arange(64), weights=image.sum(axis=1)) for image in (first, *mates)]
        assert 0 < np.ptp(heights) < 3


def test_stored_identities_give_the_same_prompts():
    prompts = draw(3, 2, seed=1)
    np.testing.assert_array_equal(
        pixels(draw(num_images_per_identity=2, identities=prompts.identities)), pixels(prompts)
    )


def test_imgaug_augmenters_are_seeded_for_each_prompt():
    iaa = pytest.importorskip("imgaug.augmenters", reason="imgaug is not installed; see docs/prompts.md")
    augmenter = iaa.Sequential([iaa.Affine(rotate=(-9, 9)), iaa.AddToHue((-5, 5))])
    first, again = (pixels(draw(1, 3, augmenter)) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert (first[1] != first[2]).any()
    plain, flipped, inverted = pixels(draw(1, 3, [iaa.Fliplr(1), lambda image, rng: 255 - image]))
    np.testing.assert_array_equal([flipped, inverted], [plain[:, ::-1], 255 - plain])


@pytest.mark.parametrize("argument", [{"num_identities": -1}, {"variation": "vdp"}, {"variation": []}, {"seed": 1.5}])
def test_wrong_arguments_are_named(argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        draw(**argument)
