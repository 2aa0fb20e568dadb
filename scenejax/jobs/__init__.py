"""Work on users' files that writes no run folder: labelling, restoring, and finding keyframes."""
