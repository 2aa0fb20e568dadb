"""Restorers, features and heads: settings, plus `fit` and `apply`."""

# Importing a stage registers it, and a saved model may name any of them.
from scenejax.stages import compose, dcnn, elm, simple, srcnn

__all__ = ["compose", "dcnn", "elm", "simple", "srcnn"]
