"""Whether restoring poor images makes them easier to classify."""
