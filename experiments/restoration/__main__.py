"""Measures the PSNR and SSIM of every super-resolution method.

python -m experiments.restoration --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.restoration.study import RestorationStudy

if __name__ == "__main__":
    launch([RestorationStudy], __doc__)
