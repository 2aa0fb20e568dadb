"""What people write today, where that takes more than a few lines."""
