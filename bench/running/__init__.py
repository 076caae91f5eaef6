"""A run: which cells exist, which are missing, who computes them, and how they become a run folder."""
