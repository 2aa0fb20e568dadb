"""Measures accuracy against the number of labels, beside linear probes on random labels.

python -m experiments.few_labels --config=configs/15scene_few_labels.py [--workdir=DIR] [--config.a.b=VALUE]
"""

from experiments.common.launch import launch
from experiments.few_labels.study import FewLabelStudy

if __name__ == "__main__":
    launch([FewLabelStudy], __doc__)
