"""Give this file to `DiffusionPipeline.from_pretrained` as `custom_pipeline`."""

from fc_diffusers import Edge2FCPipeline

__all__ = ["Edge2FCPipeline"]
