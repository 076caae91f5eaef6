"""Data sets: from a suite's `data` section to split, decoded, memory-mapped images."""
