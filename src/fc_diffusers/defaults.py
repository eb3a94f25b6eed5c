"""Defaults that both the pipelines and the command line need. The command line must not import torch to get them."""

EDGE2FC_MODEL, DIFFEDGES_MODEL, VERIFIER_MODEL = "edge2fc-small", "diffedges-small", "verifier-small"
# The size of the paper's sets.
IDENTITIES = 247
# Mates keep most of their pores and spots, and differ a little in light.
SHARED_TEXTURE, LIGHT_VARIATION = 0.8, 0.25
# The network and the number of images behind FID and the kernel distance.
DINOV2, SCORED_IMAGES = "facebook/dinov2-small", 512
