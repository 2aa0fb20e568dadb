"""Machinery that knows nothing of images: threads, devices, caches and files."""
