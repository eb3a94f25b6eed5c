"""The authors' checkpoints as our pipelines and models."""
