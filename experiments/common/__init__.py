"""What the experiments share: flags, configs, and comparisons over repeated splits."""
