"""Loading the transformers vision models that serve as backbones, critics and feature networks."""

from typing import Any

from transformers import AutoModel
from transformers.utils import logging


def load_vision_model(name: str, purpose: str) -> Any:
    """Without its classifier, and without transformers' report that it left that out."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model, report = AutoModel.from_pretrained(name, output_loading_info=True)
    except OSError as error:
        raise OSError(
            f"{name}, which {purpose} needs, is neither on this machine nor to be had from the Hub"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
    if report["missing_keys"]:
        raise ValueError(f"{name} lacks {len(report['missing_keys'])} of its weights, so its features would be random")
    return model
