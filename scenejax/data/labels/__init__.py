"""Which files a source holds, and their labels: from folders and from tables."""
