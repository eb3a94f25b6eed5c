import evaluate
import numpy as np
import pytest
from scipy.linalg import sqrtm
from skimage.metrics import structural_similarity
from sklearn.metrics.pairwise import polynomial_kernel
from transformers import ResNetConfig, ResNetModel, ViTConfig, ViTForImageClassification

from fc_diffusers import evaluate_set, generate, load_foreheads, metric_path, verification_metrics
from fc_diffusers.cli.tables import format_quality
from fc_diffusers.evaluation.features import extract_features
from fc_diffusers.evaluation.mates import mate_measures, ssim
from fc_diffusers.evaluation.realism import frechet_distance, kernel_distance

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(90, 8)) @ RNG.normal(size=(8, 8)), RNG.normal(0.5, 1, (70, 8))


def test_frechet_distance_matches_its_definition():
    a, b = np.cov(A.T), np.cov(B.T)
    expected = np.square(A.mean(0) - B.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert frechet_distance(A, B) == pytest.approx(expected)
    singular = np.random.default_rng(1).normal(size=(45, 100))
    assert frechet_distance(singular, singular + 2) == pytest.approx(400)


def test_kernel_distance_matches_scikit_learn():
    within = [polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (A, B)]
    assert kernel_distance(A, B) == pytest.approx(sum(within) - 2 * polynomial_kernel(A, B).mean())


@pytest.mark.parametrize("shape", [(20, 31), (20, 31, 3)])
def test_ssim_matches_scikit_image(shape):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 200, shape, np.uint8)
    b = a // 2 + rng.integers(0, 50, shape, np.uint8)
    assert ssim(a, b) == pytest.approx(structural_similarity(a, b, channel_axis=2 if len(shape) == 3 else None))


def test_diversity_is_a_pixels_deviation_and_lone_images_do_not_count():
    flat = [np.full((8, 8, 3), level, np.uint8) for level in (100, 110, 130)]
    assert mate_measures([flat[:2], flat[1:], flat[:1]])["diversity"] == pytest.approx(7.5)
    assert mate_measures([flat[:1]]) == {"diversity": None, "ssim": None}


def test_evaluate_load_gives_what_evaluate_set_does(photos, write_people, tmp_path):
    real, network = write_people(tmp_path, 40, 1, seed=5), "microsoft/resnet-18"
    quality, ours = evaluate_set(photos, real, network=network), load_foreheads(photos)
    assert (quality["network"], quality["scored_images"], quality["real_images"]) == (network, 42, 40)
    realism = evaluate.load(metric_path("realism")).compute(
        predictions=ours["image"], references=load_foreheads(real)["image"], network=network
    )
    mates = evaluate.load(metric_path("mates")).compute(predictions=ours["image"], references=ours["identity"])
    assert realism | mates == pytest.approx(
        {name: quality[name] for name in ("network", "fid", "kernel_distance", "diversity", "ssim")}
    )


def test_the_verification_metric_takes_arrays_or_batches():
    metric, scores, labels = evaluate.load(metric_path("verification")), A[:, 0], (A[:, 0] + A[:, 1] > 0).astype(int)
    expected = 100 * verification_metrics(scores[labels == 1], scores[labels == 0]).eer
    assert metric.compute(predictions=scores, references=labels)["eer_percent"] == expected
    metric.add_batch(predictions=scores[:50], references=labels[:50])
    assert metric.compute(predictions=scores[50:], references=labels[50:])["eer_percent"] == expected


def test_too_few_images_for_fid_are_named(photos, other_photos):
    with pytest.raises(ValueError, match=f"too few images for FID.*{other_photos.name} has 18"):
        evaluate_set(other_photos, photos)


def test_a_small_lab_gets_its_audit_without_a_fid(other_photos, tiny_network, tmp_path):
    results = evaluate_set(generate(tmp_path, 10, 4), other_photos, network=str(tiny_network))
    assert (results["fid"], results["real_images"]) == (None, 18)
    assert "too few real photos" in format_quality(results)
    assert "identities had kernel distance" in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", ["vit", "half"])
def test_features_come_from_a_vit_and_from_weights_in_fp16(tmp_path, kind):
    if kind == "vit":
        model = ViTForImageClassification(ViTConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2))
    else:
        model = ResNetModel(ResNetConfig(depths=[1], hidden_sizes=[32])).half()
    model.save_pretrained(tmp_path)
    images = np.random.default_rng(0).integers(0, 256, (2, 64, 192, 3), np.uint8)
    first, second, again = extract_features([*images, images[0]], str(tmp_path))
    assert first.shape == (32,)
    assert np.abs(first - again).max() < np.abs(first - second).max() / 10
