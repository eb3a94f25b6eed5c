import numpy as np
import pytest
import torch

from fc_diffusers import BBDMScheduler


@pytest.fixture
def recorded(reference):
    return {name: torch.from_numpy(array) for name, array in np.load(reference / "bridge.npz").items()}


def close(actual, expected, tolerance=1e-5):
    torch.testing.assert_close(actual.to(expected.dtype), expected, atol=tolerance, rtol=0)


def test_tables_match_the_authors(recorded):
    scheduler = BBDMScheduler()
    close(scheduler.mix(torch.arange(1000)), recorded["m"])
    close(scheduler.variance(torch.arange(1000)), recorded["variance"])
    for steps in (20, 200):
        scheduler.set_timesteps(steps)
        assert scheduler.timesteps.tolist() == recorded[f"steps_{steps}"].tolist()


@pytest.mark.parametrize("objective", ["grad", "noise", "ysubx"])
def test_objectives_match_the_authors(recorded, objective):
    scheduler = BBDMScheduler(prediction_type=objective)
    arguments = [recorded[name] for name in ("target", "noise", "timesteps", "source")]
    close(scheduler.add_noise(*arguments), recorded["noisy"])
    close(scheduler.get_target(*arguments), recorded[f"objective_{objective}"])


def test_sampling_matches_the_authors(recorded):
    scheduler, source = BBDMScheduler(), recorded["source"]
    scheduler.set_timesteps(20)
    states = [scheduler.initial_sample(source, torch.randn_like(source))]
    for t, noise in zip(scheduler.timesteps, [*recorded["step_noise"], None], strict=True):
        output = 0.5 * states[-1] - 0.25 * source + 0.1 * t / 1000
        states.append(scheduler.step(output, t, states[-1], source, variance_noise=noise).prev_sample)
    close(torch.stack(states), recorded["trajectory"], 1e-4)


@pytest.mark.parametrize("objective", ["grad", "noise", "ysubx", "preconditioned"])
def test_a_perfect_prediction_gives_back_the_original(objective):
    scheduler = BBDMScheduler(prediction_type=objective, max_variance=0.7)
    original, noise, source = torch.randn(3, 5, 2, 2, dtype=torch.float64, generator=torch.manual_seed(0))
    t = torch.tensor([0, 0.5, 321.7, 998, 999])
    target, state = scheduler.get_target(original, noise, t, source), scheduler.add_noise(original, noise, t, source)
    close(scheduler.predict_original(target, t, state, source), original, 1e-9)


def sample_gaussian(scheduler, steps, mean, deviation, y=-1.0):
    """Sample with the exact denoiser of x₀ ~ N(mean, deviation²), written from the bridge's definition."""
    generator, source = torch.manual_seed(0), torch.full((40_000,), y, dtype=torch.float64)
    scheduler.set_timesteps(steps)
    state = scheduler.initial_sample(source, torch.randn(source.shape, generator=generator, dtype=torch.float64))
    for t in scheduler.timesteps:
        m = 0.001 + 0.998 * float(t) / 999
        gain = (1 - m) * deviation**2 / ((1 - m) ** 2 * deviation**2 + 2 * m * (1 - m))
        estimate = mean + gain * (state - (1 - m) * mean - m * y)
        state = scheduler.step(state - estimate, t, state, source, generator).prev_sample
    return state


@pytest.mark.parametrize(("mean", "deviation"), [(0.3, 0.25), (-0.5, 0.5), (0.2, 1.0)])
def test_ten_second_order_steps_recover_a_gaussian(mean, deviation):
    samples = sample_gaussian(BBDMScheduler(sampler="second_order", clip_sample=False), 10, mean, deviation)
    assert samples.mean() == pytest.approx(mean, abs=0.04 * deviation)
    assert samples.std() == pytest.approx(deviation, rel=0.05)
    assert sample_gaussian(BBDMScheduler(clip_sample=False), 10, mean, deviation).std() < 0.9 * deviation


@pytest.mark.parametrize(("steps", "assumed"), [(1, 0.6), (4, 0.6), (8, 0.8)])
def test_a_known_deviation_saves_steps(steps, assumed):
    scheduler = BBDMScheduler(sampler="second_order", clip_sample=False, data_deviation=assumed)
    samples = sample_gaussian(scheduler, steps, 0.3, 0.6)
    assert samples.mean() == pytest.approx(0.3, abs=0.03)
    assert samples.std() == pytest.approx(0.6, rel=0.03)


@pytest.mark.parametrize("eta", [0, 0.5, 1])
def test_every_eta_keeps_the_bridges_variance(eta):
    scheduler = BBDMScheduler(eta=eta, clip_sample=False)
    assert sample_gaussian(scheduler, 500, 0.3, 0.8).std() == pytest.approx(0.8, rel=0.03)


@pytest.mark.parametrize("sampler", ["paper", "second_order"])
@pytest.mark.parametrize("steps", [1, 2, 3, 7, 999, 1000])
def test_timesteps_fall_from_the_far_end(sampler, steps):
    scheduler = BBDMScheduler(sampler=sampler)
    scheduler.set_timesteps(steps)
    assert len(scheduler.timesteps) == steps
    assert scheduler.timesteps[0] == 999
    assert (scheduler.timesteps.diff() < 0).all()


def test_training_noise_is_log_normal():
    scheduler = BBDMScheduler(train_log_sigma_mean=0.3, train_log_sigma_deviation=0.9)
    logs = scheduler.sigma(scheduler.sample_timesteps(5000, torch.manual_seed(0))).log()
    assert (logs.mean(), logs.std()) == pytest.approx((0.3, 0.9), abs=0.01)


def test_config_survives_saving(tmp_path):
    BBDMScheduler(eta=0.25, prediction_type="ysubx").save_pretrained(tmp_path)
    config = BBDMScheduler.from_pretrained(tmp_path).config
    assert (config.eta, config.prediction_type) == (0.25, "ysubx")


def test_stepping_before_set_timesteps_is_explained():
    with pytest.raises(ValueError, match="set_timesteps"):
        BBDMScheduler().step(torch.zeros(1), 999, torch.zeros(1), torch.zeros(1))


def test_a_baseline_moves_the_target_as_it_moves_the_original():
    scheduler, timesteps = BBDMScheduler(prediction_type="preconditioned"), torch.tensor([0, 400, 999])
    rest, baseline, noise, source = torch.randn(4, 3, 3, 4, 4, generator=torch.manual_seed(0))
    moved = scheduler.with_baseline(scheduler.get_target(rest, noise, timesteps, source), timesteps, baseline)
    close(moved, scheduler.get_target(rest + baseline, noise, timesteps, source))
