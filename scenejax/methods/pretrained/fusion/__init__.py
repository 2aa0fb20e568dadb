"""The fusion paper's model and its training."""
