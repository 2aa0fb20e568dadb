"""Compares sparse coding with topics with its baselines, over repeated splits.

python -m experiments.sparse --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.sparse.study import SparseStudy

if __name__ == "__main__":
    launch([SparseStudy], __doc__)
