"""Measures and their plots."""
