"""Accuracy for each degradation and restorer."""
