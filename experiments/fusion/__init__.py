"""Fused backbones beside their baselines."""
