"""Compares fused pretrained backbones with their baselines.

python -m experiments.fusion --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.common.pretrained import PretrainedStudy
from experiments.fusion.study import FusionStudy

if __name__ == "__main__":
    launch([FusionStudy, PretrainedStudy], __doc__)
