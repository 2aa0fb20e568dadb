"""Searches, trains and scores an SRCNN + DCNN-ELM model, or one with a pretrained trunk.

python -m experiments.mpso --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.launch import launch
from scenejax.studies.mpso import MPSOStudy
from scenejax.studies.pretrained import PretrainedStudy

if __name__ == "__main__":
    launch([MPSOStudy, PretrainedStudy], __doc__)
