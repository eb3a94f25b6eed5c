"""Defaults that both the pipelines and the command line need. The command line must not import torch to get them."""

EDGE2FC_MODEL, DIFFEDGES_MODEL, VERIFIER_MODEL = "edge2fc-small", "diffedges-small", "verifier-small"
# It never saw the default generator's people, so its audit of them does not flatter.
AUDIT_MODEL = "verifier-plain"
# Names a folder that holds the models that find faces.
FACE_MODELS_VARIABLE = "FC_FACE_MODELS"
# The size of the paper's sets.
IDENTITIES = 247
# The network and the number of images behind FID and the kernel distance.
DINOV2, SCORED_IMAGES = "facebook/dinov2-small", 512
# Their impostor pairs number a million.
AUDITED_IDENTITIES = 1001
IDENTITIES_PER_CYCLE = 50
VERIFIER_PRESETS = ("robust", "pretrain", "local", "spectral", "quick", "paper", "backbone")
STAGE_PLANS = ("auto", "curriculum", "all-at-once", "pretrain")
# It has no relief. Up to release 0.2 it was the default generator, under that name.
LINES_MODEL = "edge2fc-lines"
