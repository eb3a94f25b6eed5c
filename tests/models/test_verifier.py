import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from fc_diffusers import CreasePromptPipeline, ForeheadVerifier
from fc_diffusers.models.adaface import AdaFace, focal_loss
from fc_diffusers.models.local_matcher import LocalNetwork
from fc_diffusers.models.preprocessing import tone_blind
from fc_diffusers.training.verifier import RECIPES, build_verifier


def ruled_weight(index, name, shape):
    a = np.random.RandomState(index).standard_normal(shape)
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if len(shape) > 1:
        return torch.tensor(a / np.sqrt(np.prod(shape[1:])))
    if name.endswith("running_var"):
        return torch.tensor(1 + 0.1 * np.abs(a))
    return torch.tensor(0.1 * a + (name.endswith(".weight") and a.size > 1))


def test_fhcvs_matches_the_authors(reference):
    layout = json.loads((reference / "fhcvs_layout.json").read_text())
    weights = [(name, ruled_weight(index, name, shape)) for index, (name, shape) in enumerate(layout)]
    # The authors list their attention before the residual layers; everything else is in our order.
    weights.sort(key=lambda item: 2 if item[0].split(".")[1] in ("fc5", "bn5") else "attention" in item[0])
    verifier = ForeheadVerifier(**RECIPES["paper"].config).eval()
    verifier.load_state_dict(dict(zip(verifier.state_dict(), (value for _, value in weights), strict=True)))
    with torch.no_grad():
        output = verifier(torch.tensor(np.random.RandomState(12345).uniform(-1, 1, (2, 3, 224, 224))).float())
    recorded = np.load(reference / "fhcvs_output.npz")
    np.testing.assert_allclose(F.normalize(output), recorded["embedding"], atol=1e-4)
    np.testing.assert_allclose(output.norm(dim=1), recorded["norm"].ravel(), rtol=1e-4)


def test_adaface_matches_the_authors(reference):
    recorded = {name: torch.from_numpy(array) for name, array in np.load(reference / "adaface.npz").items()}
    head = AdaFace(16, 10)
    head.centres.data = recorded["kernel"].T
    torch.testing.assert_close(head(recorded["features"], recorded["labels"]), recorded["logits"], atol=1e-4, rtol=0)


def test_focal_loss_weighs_each_sample():
    probabilities = torch.tensor([[0.9, 0.1], [0.2, 0.8]])
    expected = -(0.1**2 * np.log(0.9) + 0.8**2 * np.log(0.2)) / 2
    assert focal_loss(probabilities.log(), torch.tensor([0, 0])) == pytest.approx(expected)


def test_local_score_is_the_best_shift_of_each_patch_both_ways():
    a, b = F.normalize(torch.randn(2, 6, 16, 48, generator=torch.manual_seed(0)))

    def one_way(source, target):
        return np.mean(
            [
                max(
                    (source[:, 4:12, left : left + 9] * target[:, 4 + dy : 12 + dy, left + dx : left + dx + 9]).sum()
                    / 72
                    for dy in range(-4, 5)
                    for dx in range(-5, 6)
                )
                for left in (6, 15, 24, 33)
            ]
        )

    scores = LocalNetwork.match(a[None], torch.stack([b, a.roll((2, -3), (1, 2))]))
    assert scores[0].tolist() == pytest.approx([(one_way(a, b) + one_way(b, a)) / 2, 1], abs=1e-5)


@pytest.mark.parametrize("preset", ["local", "quick"])
def test_scores_survive_saving_and_do_not_depend_on_the_other_photos(preset, photos, tmp_path):
    images = [Image.open(path) for path in sorted(photos.rglob("*.png"))[:5]]
    verifier = build_verifier(RECIPES[preset], tone_blind=True)
    verifier.register_to_config(threshold=0.4)
    verifier.save_pretrained(tmp_path)
    loaded = ForeheadVerifier.from_pretrained(tmp_path)
    scores = verifier.compare(images[:2], images)
    assert (scores.shape, loaded.config.threshold, loaded.config.tone_blind) == ((2, 5), 0.4, True)
    np.testing.assert_allclose(loaded.compare(images[1], images[3:]), scores[1:, 3:], atol=1e-5)
    np.testing.assert_allclose(scores.diagonal(), 1, atol=1e-5)


def test_large_comparisons_equal_small_ones():
    verifier, templates = ForeheadVerifier(), F.normalize(torch.randn(200, 24, 16, 48))
    np.testing.assert_allclose(
        verifier.match(templates, templates)[190:, 185:], verifier.match(templates[190:], templates[185:]), atol=1e-6
    )


def test_the_shipped_verifier_tells_mates_from_strangers(pipe):
    images = pipe(CreasePromptPipeline()(30, 2, "none", seed=4)).images
    verifier = ForeheadVerifier.from_pretrained("verifier-small")
    matches = verifier.compare(images[::2], images[1::2]) >= verifier.config.threshold
    assert matches.diagonal().mean() > 0.9
    assert matches[~np.eye(30, dtype=bool)].mean() < 0.1


def test_tone_blind_images_are_grey_with_a_mean_of_128():
    image = np.random.default_rng(0).integers(20, 90, (16, 16, 3), np.uint8)
    assert tone_blind(image).shape == (16, 16)
    assert tone_blind(image).mean() == pytest.approx(128, abs=0.3)
