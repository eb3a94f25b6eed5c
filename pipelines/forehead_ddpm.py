"""Give this file to `DiffusionPipeline.from_pretrained` as `custom_pipeline`."""

from fc_diffusers import ForeheadDDPMPipeline

__all__ = ["ForeheadDDPMPipeline"]
