"""Synthetic forehead-crease identities for biometrics research."""

from importlib import import_module
from typing import Any

__version__ = "0.5.0"

# Imported on first use: torch and diffusers take seconds, and `--help` or drawing prompts need neither.
_HOMES = {
    "BBDMScheduler": "schedulers.bbdm",
    "CaptureModel": "models.capture",
    "CreaseModel": "creases.crease_model",
    "Spot": "creases.curves",
    "Crease": "creases.curves",
    "CreasePromptPipeline": "pipelines.crease_prompts",
    "CreaseUNet": "models.crease_unet",
    "DiffEdgesPipeline": "pipelines.ddpm",
    "FoldModel": "creases.layout",
    "ForeheadDDPMPipeline": "pipelines.ddpm",
    "ForeheadVerifier": "verification.verifier",
    "PermuteAugPipeline": "pipelines.permuteaug",
    "convert_checkpoint": "convert.checkpoint",
    "publish": "data.publishing",
    "evaluate_set": "evaluation.quality",
    "verification_metrics": "verification.rates",
    "Edge2FCPipeline": "pipelines.edge2fc",
    "Identity": "creases.identity",
    "Prompt": "creases.prompt",
    "PromptFormat": "creases.drawing",
    "ReliefModel": "models.relief",
    "SkinModel": "models.skin",
    "extract_crease_map": "creases.edges",
    "extract_edges": "creases.edges",
    "generate": "synthesis.generate",
    "load_foreheads": "data.foreheads",
    "metric_path": "evaluation.metrics",
    "prepare": "data.prepare",
    "crop_forehead": "imaging.faces.cropping",
    "crop_faces": "data.crops",
    "export_set": "data.export",
    "ForeheadStream": "synthesis.stream",
    "evaluate_verifier": "verification.testing",
    "det_plot": "verification.plots",
    "Gallery": "verification.gallery",
    "train_generator": "training.generators.run",
    "train_verifier": "training.verifiers.options",
    "Stage": "training.verifiers.stages",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
