"""Whole experiments, from a data source to a run folder."""
