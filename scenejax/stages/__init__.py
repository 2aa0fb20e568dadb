"""Restorers, features and heads: settings, plus `fit` and `apply`."""

# Importing a stage registers it, and a saved model may name any of them.
from scenejax.stages import (
    backbone,
    codes,
    compose,
    dcnn,
    elm,
    filters,
    fusion,
    joint,
    patch_restorers,
    pooled,
    sift,
    simple,
    srcnn,
    svm,
)

__all__ = [
    "backbone",
    "codes",
    "compose",
    "dcnn",
    "elm",
    "filters",
    "fusion",
    "joint",
    "patch_restorers",
    "pooled",
    "sift",
    "simple",
    "srcnn",
    "svm",
]
