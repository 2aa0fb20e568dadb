"""What every stage is, and how stages combine. The stages themselves are in `methods`."""
