"""The papers' pipelines, with the defaults that configs and programs share."""
