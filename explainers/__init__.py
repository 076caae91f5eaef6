"""Explainers: one file for each method or close family. The catalogue finds them by their decorator."""
