"""Give this file to `DiffusionPipeline.from_pretrained` as `custom_pipeline`."""

from fc_diffusers import DiffEdgesPipeline

__all__ = ["DiffEdgesPipeline"]
