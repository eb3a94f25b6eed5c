import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from fc_diffusers import ForeheadVerifier, Gallery, train_verifier
from fc_diffusers.data.people import People
from fc_diffusers.imaging.faults import by_phone, draw_shared_fault
from fc_diffusers.training.augment import smear_far_side
from fc_diffusers.training.verifiers.cohorts import creased_strangers, synthetic_cohort
from fc_diffusers.training.verifiers.recipes import RECIPES


@pytest.fixture(scope="module")
def images(photos):
    return [*People.load(photos).images]


@pytest.fixture(scope="module")
def levelled(other_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("levelled")
    train_verifier(folder, validation=other_photos, pretrained="verifier-plain", max_train_steps=0, cohort=True)
    return folder


@pytest.mark.parametrize("preset", ["robust", "spectral"])
def test_a_score_is_lowered_by_both_photos_best_strangers(images, tmp_path, preset):
    torch.manual_seed(0)
    verifier, photos, strangers = RECIPES[preset].build(tone_blind=True), images[:3], images[3:]
    plain, levels = verifier.compare(photos, photos), np.sort(verifier.compare(photos, strangers))[:, -2:].mean(1)
    verifier.set_cohort(strangers)
    verifier.save_pretrained(tmp_path)
    loaded = ForeheadVerifier.from_pretrained(tmp_path)
    np.testing.assert_allclose(loaded.compare(photos, photos), plain - (levels[:, None] + levels) / 2, atol=2e-3)
    assert loaded.fingerprint == verifier.fingerprint


def test_a_cohort_brings_creased_strangers_down_to_the_level_of_others(levelled, images):
    def excess(verifier):
        creased, others = (verifier.compare(each[:7], each[7:14]) for each in (creased_strangers(), images[::3]))
        return np.quantile(creased, 0.9) - np.quantile(others, 0.9)

    plain = excess(ForeheadVerifier.from_pretrained("verifier-plain"))
    assert excess(ForeheadVerifier.from_pretrained(levelled)) < plain


def test_the_threshold_serves_the_hardest_kind_of_pair(levelled):
    verifier, results = ForeheadVerifier.from_pretrained(levelled), json.loads((levelled / "results.json").read_text())
    assert [*results["threshold_by_pairs"]] == ["clean", "phone", "creased"]
    assert verifier.config.threshold == max(results["threshold_by_pairs"].values())
    scores = verifier.compare(creased_strangers()[:40], creased_strangers()[40:80])
    assert (scores >= verifier.config.threshold).mean() < 1.5 * verifier.config.threshold_fmr


def test_templates_of_any_other_verifier_are_refused(levelled, images):
    verifier, other = ForeheadVerifier.from_pretrained(levelled), ForeheadVerifier.from_pretrained("verifier-plain")
    own, plain = verifier.encode(images[:2]), other.encode(images[:2])
    np.testing.assert_allclose(verifier.match(own.half().numpy(), own), verifier.match(own, own), atol=1e-3)
    other.set_cohort(images[2:6])
    for foreign in (plain, other.encode(images[:2]), torch.cat([own, other.encode(images[0])])):
        with pytest.raises(ValueError, match="encode the photos again"):
            verifier.match(own, foreign)


def test_verdicts_hold_and_blank_photos_still_match_nobody(levelled, images):
    verifier, blank = ForeheadVerifier.from_pretrained(levelled), Image.new("RGB", (192, 64), "tan")
    assert [verifier.verify(images[0], other).match for other in (images[1], images[3])] == [True, False]
    assert verifier.compare(blank, [blank, images[0]]).max() < -0.4


def test_recalibrating_keeps_galleries_and_training_renews_the_cohort(levelled, photos, other_photos, images, tmp_path):
    earlier = ForeheadVerifier.from_pretrained(levelled)
    stored = Gallery(earlier).add("first", images[0]).add("second", images[3]).save(tmp_path / "gallery.safetensors")
    few = shutil.copytree(other_photos, tmp_path / "few", ignore=shutil.ignore_patterns("2.png", "*-[345]"))
    recalibrated = train_verifier(tmp_path / "same", validation=few, pretrained=levelled, max_train_steps=0)
    assert Gallery.load(stored, recalibrated).search(images[1])[0].identity == "first"

    tuned = train_verifier(tmp_path / "tuned", photos, validation=few, pretrained=levelled, max_train_steps=1)
    signed = tuned.fingerprint
    tuned.set_cohort(synthetic_cohort())
    assert tuned.fingerprint == signed != earlier.fingerprint


def test_a_descriptor_can_say_that_there_is_nothing(images):
    verifier = RECIPES["robust"].build(tone_blind=True)
    raw = verifier.eval().network.layers(verifier.to_pixels([verifier.standardize(images[0])])).norm(dim=1).detach()
    torch.testing.assert_close(verifier.encode(images[0]).norm(dim=1), raw / (raw**2 + 3).sqrt())


@pytest.mark.parametrize("is_grey", [False, True])
def test_faults_keep_an_images_form_and_shared_ones_repeat(images, is_grey):
    image = np.ascontiguousarray(images[0][..., 1]) if is_grey else images[0]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        shared = draw_shared_fault(rng)
        np.testing.assert_array_equal(shared(image), shared(image))
        for spoilt in (shared(image), by_phone(image, rng), smear_far_side(image, rng)):
            assert (spoilt.shape, spoilt.dtype) == (image.shape, np.uint8)
            assert (spoilt != image).any()
