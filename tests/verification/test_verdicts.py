from contextlib import suppress
from io import BytesIO
from itertools import combinations, pairwise

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from skimage.data import astronaut

from fc_diffusers import CreasePromptPipeline, ForeheadVerifier
from fc_diffusers.imaging.borders import trim_borders
from fc_diffusers.imaging.quality import judge_photo

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def verifier():
    return ForeheadVerifier.from_pretrained("verifier-small")


@pytest.fixture(scope="module")
def creased_mates(pipe):
    images = pipe(CreasePromptPipeline()(12, 2, seed=7)).images
    return images[::2], images[1::2]


@pytest.fixture(scope="module")
def mates(lines):
    images = lines(CreasePromptPipeline(mix="fitted", crease_model=lines.creases)(12, 2, "none", seed=7)).images
    return images[::2], images[1::2]


def compressed(photo):
    photo.save(file := BytesIO(), "JPEG", quality=80)
    return Image.open(file)


BORDERS = {
    "frame": lambda photo: ImageOps.expand(photo, 6, "white"),
    "skin frame": lambda photo: ImageOps.expand(photo, 6, photo.getpixel((0, 0))),
    "bars": lambda photo: compressed(ImageOps.pad(photo, (192, 96))),
    "thin corners": lambda photo: compressed(photo.rotate(2, Image.Resampling.BICUBIC)),
    "corners": lambda photo: photo.rotate(5, Image.Resampling.BICUBIC),
}
DAMAGES = BORDERS | {
    "blur": lambda photo: photo.filter(ImageFilter.GaussianBlur(2)),
    "small": lambda photo: photo.resize((48, 16)),
    "small, enlarged": lambda photo: photo.resize((48, 16)).resize((192, 64)),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(("name", "fooled"), [("verifier-plain", 4), ("verifier-small", 3)])
def test_strangers_do_not_match_by_what_their_photos_share(mates, name, fooled, damage):
    verifier = ForeheadVerifier.from_pretrained(name)
    photos, accepted = [*map(DAMAGES[damage], mates[0])], 0
    scores = verifier.compare(photos, photos)[np.triu_indices(len(photos), 1)]
    assert (scores >= verifier.config.threshold).sum() > fooled, "`compare` scores everything, and is fooled"
    for first, second in combinations(photos, 2):
        with suppress(ValueError):
            accepted += verifier.verify(first, second).match
    assert accepted <= 1


@pytest.mark.parametrize("border", [None, "frame", "bars"])
@pytest.mark.parametrize(("name", "people"), [("verifier-plain", "mates"), ("verifier-small", "creased_mates")])
def test_mates_still_match_inside_a_border(request, name, people, border):
    verifier, mates = ForeheadVerifier.from_pretrained(name), request.getfixturevalue(people)
    frame, config = BORDERS.get(border, Image.Image.copy), verifier.config
    # A levelled threshold is near 0, so a multiple of it is no margin.
    clear = config.threshold + config.chance_margin if verifier.cohort else 1.2 * config.threshold
    verdicts = [verifier.verify(frame(first), frame(second)) for first, second in zip(*mates, strict=True)]
    clear_matches = verifier.compare(*mates).diagonal() > clear
    assert sum(each.match for each in verdicts) >= clear_matches.sum() > 4
    assert all(("border was left out" in str(each)) == bool(border) for each in verdicts)


def test_trimming_gives_back_the_photo(mates):
    for photo in mates[0]:
        framed = ImageOps.expand(BORDERS["frame"](photo), (0, 9), "black")
        assert (trim_borders(np.asarray(framed)) == np.asarray(photo)).mean() > 0.95


def test_dark_skin_is_judged_as_light_skin_is(pipe):
    prompts = CreasePromptPipeline(mix="fitted")(25, seed=3)
    for tone in ("#3a281f", "#e8c0a8"):
        assert [judge_photo(np.asarray(image)).fault for image in pipe(prompts, skin_tone=tone).images] == [""] * 25


def test_fully_raised_brows_are_seldom_taken_for_eyes(pipe):
    images = pipe(CreasePromptPipeline()(60, seed=8), brow_raise=1, skin_tone="monk", light=(0, -1)).images
    assert sum("eyes" in judge_photo(np.asarray(image)).fault for image in images) <= 3


def page_of_text():
    page = Image.new("RGB", (600, 200), "white")
    ImageDraw.Draw(page).multiline_text((4, 4), ("forehead creases " * 9 + "\n") * 14, "black")
    return page


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda photo: page_of_text(), "mostly white"),
        (lambda photo: Image.fromarray(astronaut()).crop((165, 125, 285, 180)), "more than a forehead"),
        (lambda photo: photo.rotate(90, expand=True), "taller than wide"),
        (lambda photo: photo.resize((48, 16)), "only 48×16"),
        (lambda photo: ImageEnhance.Brightness(photo).enhance(9), "burnt out"),
        (lambda photo: ImageEnhance.Brightness(photo).enhance(0.05), "nearly black"),
        (lambda photo: RNG.normal(128, 30, (64, 192)).clip(0, 255).astype(np.uint8), "noise"),
        (lambda photo: Image.new("RGB", (192, 64), "tan"), "too little skin detail"),
    ],
)
def test_what_is_no_usable_forehead_is_refused_with_the_reason(verifier, mates, spoil, reason):
    with pytest.raises(ValueError, match=f"the second photo .*{reason}.*: "):
        verifier.verify(mates[0][0], spoil(mates[1][0]))


def test_a_watermark_on_both_photos_is_refused_and_on_one_is_not(verifier, mates):
    def marked(photo):
        photo = photo.copy()
        ImageDraw.Draw(photo, "RGBA").text((40, 18), "SAMPLE", (255, 255, 255, 70), font_size=26)
        return photo

    refused = 0
    for first, second in pairwise(mates[0]):
        assert not verifier.verify(marked(first), second)
        try:
            assert not verifier.verify(marked(first), marked(second))
        except ValueError as error:
            refused += "same mark" in str(error)
    assert refused > 6
    assert verifier.verify(marked(mates[0][0]), marked(mates[0][0]))
