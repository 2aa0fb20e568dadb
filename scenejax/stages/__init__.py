"""Restorers, features and heads: settings, plus `fit` and `apply`."""

# Importing a stage registers it, and a saved model may name any of them.
from scenejax.stages import backbone, compose, dcnn, elm, fusion, simple, srcnn

__all__ = ["backbone", "compose", "dcnn", "elm", "fusion", "simple", "srcnn"]
