"""Metrics: one file for each metric or close family. The catalogue finds them by their decorator."""
