"""From a suite file to checked entries."""
