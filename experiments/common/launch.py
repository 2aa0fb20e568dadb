"""From flags to a finished run."""

import sys
from collections.abc import Sequence

from experiments.common.flags import parse_flags
from experiments.common.schema import to_study
from scenejax.apps.runs.experiment import Experiment
from scenejax.cli.running import entry_point, run_and_tell


def launch(studies: Sequence[type[Experiment]], usage: str) -> None:
    """Runs the study that the config describes."""
    with entry_point():
        config, workdir = parse_flags(sys.argv[1:], usage)
        run_and_tell(to_study(config, studies), workdir)
