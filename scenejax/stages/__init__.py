"""Restorers, features and heads: settings, plus `fit` and `apply`."""
