"""Curves, prompts and edge maps, without torch."""
