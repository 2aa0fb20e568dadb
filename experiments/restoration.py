"""Measures the PSNR and SSIM of every super-resolution method.

python -m experiments.restoration --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.launch import launch
from scenejax.studies.restoration import RestorationStudy

if __name__ == "__main__":
    launch([RestorationStudy], __doc__)
