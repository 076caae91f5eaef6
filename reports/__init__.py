"""Statistics, leaderboards, figures and comparisons, from a run folder alone and without torch."""
