"""Sparse-coded SIFT, pooled in a pyramid, with PLSA topics."""
