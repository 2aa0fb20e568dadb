"""Searches, trains and scores an SRCNN + DCNN-ELM model, or one with a pretrained trunk.

python -m experiments.mpso --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.common.pretrained import PretrainedStudy
from experiments.mpso.study import MPSOStudy

if __name__ == "__main__":
    launch([MPSOStudy, PretrainedStudy], __doc__)
