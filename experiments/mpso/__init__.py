"""The two-stage search."""
