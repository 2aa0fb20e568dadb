"""What every experiment does around its work: logging, the compilation cache, and exit codes."""

import logging
import sys
from collections.abc import Sequence

from configs.schema import to_study
from experiments.flags import parse_flags
from scenejax.errors import InputError
from scenejax.runtime.cache import enable_compilation_cache
from scenejax.studies.study import Study

_BAD_INPUT, _SYSTEM_FAULT, _INTERRUPTED = 2, 1, 130


def launch(studies: Sequence[type[Study]], usage: str) -> None:
    """Runs the study that the config describes. What a user can mend ends in one plain message."""
    log = logging.getLogger("scenejax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        config, workdir = parse_flags(sys.argv[1:], usage)
        study = to_study(config, studies)
        enable_compilation_cache()
        print(f"\n{study.summary(study.run(workdir))}\n")
        print(f"Model:  {workdir / 'model'}\nReport: {workdir / 'report.html'}")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT if isinstance(error, InputError) else _SYSTEM_FAULT)
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on from where it was.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
