"""Finding the images that must stay on one side of every split."""
