"""Sparse coding with topics beside its baselines."""
