"""One file for each experiment's settings. `FILE.py:paper` is the paper's full budget, for an accelerator."""
