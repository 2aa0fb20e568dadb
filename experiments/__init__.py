"""Entry points for a checkout: `python -m experiments.NAME --config=configs/FILE.py`."""
