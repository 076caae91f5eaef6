"""Classifier fixtures: architectures, training and ensembles."""
