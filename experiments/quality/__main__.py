"""Measures whether restoration helps classification, for each degradation and restorer.

python -m experiments.quality --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.quality.study import QualityStudy

if __name__ == "__main__":
    launch([QualityStudy], __doc__)
