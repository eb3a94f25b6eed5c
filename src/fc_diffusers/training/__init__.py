"""One loop, and an objective for each model."""
