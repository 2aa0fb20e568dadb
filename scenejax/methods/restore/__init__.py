"""Restorers: the SRCNN, dictionaries of patches, and filters."""
