"""Accuracy against the number of labels, and what names, a pool and chosen labels each add."""
