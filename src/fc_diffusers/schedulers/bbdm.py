"""The Brownian bridge (Li et al., CVPR 2023) between a target x₀ and a source y:

    x_t = (1 − m)·x₀ + m·y + √δ·ε,    δ = 2s·m·(1 − m),    m from 0.001 to 0.999 as t goes from 0 to T − 1.

With z = (x_t − m·y)/(1 − m) it is the plain diffusion z = x₀ + σ·ε, σ² = 2s·m/(1 − m). That view gives the
preconditioned objective and the second-order sampler. Timesteps may be fractional.
"""

import math
from dataclasses import dataclass

import torch
from diffusers import ConfigMixin, SchedulerMixin
from diffusers.configuration_utils import register_to_config
from diffusers.utils import BaseOutput
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from fc_diffusers.hub.mixin import Component
from fc_diffusers.runtime.checks import require_at_least, require_choice, require_fraction

_M_MIN, _M_MAX = 0.001, 0.999

type Generators = torch.Generator | list[torch.Generator] | None


@dataclass
class BBDMSchedulerOutput(BaseOutput):
    prev_sample: Tensor
    pred_original_sample: Tensor


class BBDMScheduler(Component, SchedulerMixin, ConfigMixin):
    """Training targets and samplers of the bridge. The defaults are the paper's.

    Args:
        max_variance: s, which scales the bridge's noise.
        prediction_type: What the network predicts: `grad` is m(y − x₀) + √δ·ε, `noise` is ε, and `ysubx` is y − x₀.
            `preconditioned` is EDM's target (Karras et al., 2022), for an x₀ of unit variance.
        sampler: `paper` takes steps even in t. `second_order` is deterministic given its first state, and needs few.
        eta: The share of fresh noise in the paper's sampler.
        clip_sample: Clip each estimate of x₀ to [-1, 1].
        data_deviation: For `second_order`: about how far x₀ varies for one source, or 0 if unknown. The sampler is
            exact for a Gaussian of this deviation, so a good value saves steps.
        train_log_sigma_mean, train_log_sigma_deviation: If the deviation is not 0, training draws log σ from this
            normal distribution instead of drawing t evenly.
    """

    order = 1  # network passes a step

    @register_to_config
    def __init__(
        self,
        num_train_timesteps: int = 1000,
        max_variance: float = 1.0,
        prediction_type: str = "grad",
        sampler: str = "paper",
        eta: float = 1.0,
        clip_sample: bool = True,
        data_deviation: float = 0.0,
        train_log_sigma_mean: float = 0.0,
        train_log_sigma_deviation: float = 0.0,
    ) -> None:
        require_choice(("grad", "noise", "ysubx", "preconditioned"), prediction_type=prediction_type)
        require_choice(("paper", "second_order"), sampler=sampler)
        require_fraction(eta=eta)
        self.timesteps = torch.arange(num_train_timesteps - 1, -1, -1)
        self.num_inference_steps: int | None = None
        self._previous: tuple[Tensor, float] | None = None

    def mix(self, timesteps: Tensor | float) -> Tensor:
        """m, in float64: near 1, float32 would lose most of 1 − m."""
        t = torch.as_tensor(timesteps).cpu().double()
        return _M_MIN + (_M_MAX - _M_MIN) * t / (self.config.num_train_timesteps - 1)

    def variance(self, timesteps: Tensor | float) -> Tensor:
        """δ."""
        m = self.mix(timesteps)
        return 2 * self.config.max_variance * m * (1 - m)

    def sigma(self, timesteps: Tensor | float) -> Tensor:
        return self.variance(timesteps).sqrt() / (1 - self.mix(timesteps))

    def _timesteps_at(self, sigma: Tensor) -> Tensor:
        m = (sigma**2 / (sigma**2 + 2 * self.config.max_variance)).clamp(_M_MIN, _M_MAX)
        return ((m - _M_MIN) / (_M_MAX - _M_MIN) * (self.config.num_train_timesteps - 1)).float()

    def _coefficients(self, timesteps: Tensor | float, like: Tensor) -> tuple[Tensor, ...]:
        """m, 1 − m and σ, shaped to multiply a batch."""
        m = self.mix(timesteps)
        return tuple(value.reshape(-1, *[1] * (like.ndim - 1)).to(like) for value in (m, 1 - m, self.sigma(timesteps)))

    def sample_timesteps(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """Timesteps to train on."""
        if not self.config.train_log_sigma_deviation:
            return torch.randint(self.config.num_train_timesteps, (count,), generator=generator)
        # One draw from each of `count` equally likely ranges steadies small batches.
        quantiles = (torch.randperm(count, generator=generator) + torch.rand(count, generator=generator)) / count
        normal = torch.special.ndtri(quantiles.double())
        return self._timesteps_at(
            (self.config.train_log_sigma_mean + self.config.train_log_sigma_deviation * normal).exp()
        )

    def add_noise(self, original_samples: Tensor, noise: Tensor, timesteps: Tensor, source: Tensor) -> Tensor:
        """x_t."""
        m, rest, sigma = self._coefficients(timesteps, original_samples)
        return rest * (original_samples + sigma * noise) + m * source

    def get_target(self, original_samples: Tensor, noise: Tensor, timesteps: Tensor, source: Tensor) -> Tensor:
        """What the network should predict from `add_noise` of the same arguments."""
        m, rest, sigma = self._coefficients(timesteps, original_samples)
        match self.config.prediction_type:
            case "grad":
                return m * (source - original_samples) + rest * sigma * noise
            case "noise":
                return noise
            case "ysubx":
                return source - original_samples
        return (sigma * original_samples - noise) / (1 + sigma**2).sqrt()

    def with_baseline(self, model_output: Tensor, timestep: Tensor | float, baseline: Tensor) -> Tensor:
        """The preconditioned prediction for x₀, from that for x₀ − `baseline`."""
        sigma = self._coefficients(timestep, baseline)[2]
        return model_output.addcmul(sigma / (1 + sigma**2).sqrt(), baseline)

    def scale_model_input(self, sample: Tensor, timestep: Tensor | float, source: Tensor) -> Tensor:
        """x_t as the network reads it."""
        if self.config.prediction_type != "preconditioned":
            return sample
        m, rest, sigma = self._coefficients(timestep, sample)
        return (sample - m * source) / (rest * (1 + sigma**2).sqrt())

    def predict_original(
        self, model_output: Tensor, timestep: Tensor | float, sample: Tensor, source: Tensor
    ) -> Tensor:
        """The estimate of x₀ that a prediction implies, unclipped."""
        m, rest, sigma = self._coefficients(timestep, sample)
        match self.config.prediction_type:
            case "grad":
                return sample - model_output
            case "noise":
                return (sample - m * source) / rest - sigma * model_output
            case "ysubx":
                return source - model_output
        return (self.scale_model_input(sample, timestep, source) + sigma * model_output) / (1 + sigma**2).sqrt()

    def set_timesteps(self, num_inference_steps: int, device: str | torch.device | None = None) -> None:
        """Start a run of this many network passes."""
        require_at_least(1, num_inference_steps=num_inference_steps)
        count, last = num_inference_steps, self.config.num_train_timesteps - 1
        if count > last + 1:
            raise ValueError(f"num_inference_steps is {count}, but the bridge has only {last + 1} timesteps")
        low, high = self.sigma(0).item(), self.sigma(last).item()
        if self.config.sampler == "paper":
            evenly = [last * (count - 2 - i) // (count - 2) for i in range(count - 2)]
            timesteps = torch.tensor([last, 0][:count] if count < 3 else [*evenly, 1, 0])
            timesteps = torch.maximum(timesteps, torch.arange(count - 1, -1, -1))  # no timestep twice
        elif deviation := self.config.data_deviation:
            angles = torch.linspace(math.atan(high / deviation), math.atan(low / deviation), count + 1).double()
            timesteps = self._timesteps_at(deviation * angles[:-1].tan())
        else:
            timesteps = self._timesteps_at(torch.linspace(math.log(high), math.log(low), count).double().exp())
        self.timesteps, self.num_inference_steps, self._previous = timesteps.to(device), count, None

    def initial_sample(self, source: Tensor, noise: Tensor) -> Tensor:
        """The first state. The paper starts at y itself, which ends with the right variance only if η = 1."""
        if self.config.sampler == "paper" and self.config.eta == 1:
            return source
        return self.add_noise(source, noise, self.timesteps[0], source)

    def step(
        self,
        model_output: Tensor,
        timestep: Tensor | float,
        sample: Tensor,
        source: Tensor,
        generator: Generators = None,
        variance_noise: Tensor | None = None,
        return_dict: bool = True,
    ) -> BBDMSchedulerOutput | tuple[Tensor, Tensor]:
        """Move from `timestep` to the next of `timesteps`, or after the last, to x₀.

        Args:
            variance_noise: The ε of the paper's sampler, instead of a draw from `generator`.
        """
        schedule, now = self.timesteps.tolist(), float(timestep)
        if self.num_inference_steps is None or now not in schedule:
            raise ValueError(f"timestep {now} is not in the schedule: call set_timesteps, then follow `timesteps`")
        following = next(iter(schedule[schedule.index(now) + 1 :]), None)
        original = self.predict_original(model_output.to(sample.dtype), now, sample, source)
        if self.config.clip_sample:
            original = original.clamp(-1, 1)

        if self.config.sampler == "second_order":
            previous = self._second_order_step(original, now, following, sample, source)
        elif following is None:
            previous = original
        else:
            if variance_noise is None:
                variance_noise = randn_tensor(sample.shape, generator, sample.device, sample.dtype)
            previous = self._paper_step(original, now, following, sample, source, variance_noise)
        return BBDMSchedulerOutput(previous, original) if return_dict else (previous, original)

    def _paper_step(
        self, original: Tensor, now: float, following: float, sample: Tensor, source: Tensor, noise: Tensor
    ) -> Tensor:
        a, b = self.mix(now).item(), self.mix(following).item()
        fresh_variance = self.config.eta**2 * 2 * self.config.max_variance * b * (a - b) / a
        kept = math.sqrt((self.variance(following) - fresh_variance) / self.variance(now))
        residual = sample - (1 - a) * original - a * source
        return (1 - b) * original + b * source + kept * residual + math.sqrt(fresh_variance) * noise

    def _second_order_step(
        self, original: Tensor, now: float, following: float | None, sample: Tensor, source: Tensor
    ) -> Tensor:
        """DPM-Solver++(2M) (Lu et al., 2022), in ρ = √(σ² + d²) for σ, where d is `data_deviation`.

        The flow is dz/dρ = (z − μ)/ρ, and μ = z + (x̂₀ − z)·ρ²/σ² is constant for a Gaussian of deviation d.
        """
        m, sigma = self.mix(now).item(), self.sigma(now).item()
        next_m, next_sigma = (0, 0) if following is None else (self.mix(following).item(), self.sigma(following).item())
        rho, next_rho = (math.hypot(value, self.config.data_deviation) for value in (sigma, next_sigma))
        z = (sample - m * source) / (1 - m)
        mean = centre = z.lerp(original, (rho / sigma) ** 2)
        if self._previous is not None and following is not None:
            earlier_mean, earlier_rho = self._previous
            centre = mean.lerp(earlier_mean, -0.5 * math.log(rho / next_rho) / math.log(earlier_rho / rho))
        self._previous = mean, rho
        return centre.lerp(z, next_rho / rho).lerp(source, next_m)
