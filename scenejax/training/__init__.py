"""The one gradient loop, and the optimisers that it runs."""
