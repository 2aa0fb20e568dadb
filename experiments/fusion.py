"""Compares fused pretrained backbones with their baselines.

python -m experiments.fusion --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.launch import launch
from scenejax.studies.fusion import FusionStudy
from scenejax.studies.pretrained import PretrainedStudy

if __name__ == "__main__":
    launch([FusionStudy, PretrainedStudy], __doc__)
