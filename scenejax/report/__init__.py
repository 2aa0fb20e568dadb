"""Plots, closing tables and the HTML page."""
