"""Cards, and finding checkpoints."""
