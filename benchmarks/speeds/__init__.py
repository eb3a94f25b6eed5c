"""The groups of rows that `speed.py` prints. Each takes a scratch folder."""
