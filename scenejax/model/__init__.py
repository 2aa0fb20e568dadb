"""Fitting, predicting, scoring, saving and loading."""
