"""The Brownian bridge."""
