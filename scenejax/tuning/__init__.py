"""Searching a pipeline's settings. Nothing here knows a particular network, or sees test images."""
