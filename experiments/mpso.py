"""Searches, trains and scores an SRCNN + DCNN-ELM model.

python -m experiments.mpso --config=configs/FILE.py[:paper] [--workdir=DIR] [--config.a.b=VALUE]
"""

from pathlib import Path

from ml_collections import ConfigDict

from configs.schema import from_config
from experiments.launch import launch
from scenejax.report.mpso import closing_table
from scenejax.studies.mpso import MPSOStudy


def main(config: ConfigDict, workdir: Path) -> None:
    results = from_config(config, MPSOStudy()).run(workdir)
    print(f"\n{closing_table(results)}\n\nModel:  {workdir / 'model'}\nReport: {workdir / 'report.html'}")


if __name__ == "__main__":
    launch(main, __doc__)
