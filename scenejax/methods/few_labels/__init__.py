"""Learning from class names, a few labels and unlabelled images, and choosing what to label next."""
