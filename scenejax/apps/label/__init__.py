"""The labelling page: a table on disk, a model that learns in the background, and a local server."""
