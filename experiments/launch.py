"""What every experiment does around its work: logging, the compilation cache, and exit codes."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from experiments.flags import parse_flags
from scenejax.errors import InputError
from scenejax.runtime.cache import enable_compilation_cache

_BAD_INPUT, _SYSTEM_FAULT, _INTERRUPTED = 2, 1, 130


def launch(main: Callable[[ConfigDict, Path], None], usage: str) -> None:
    """Calls `main(config, workdir)`. What a user can mend ends in one message, with no traceback."""
    log = logging.getLogger("scenejax")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        config, workdir = parse_flags(sys.argv[1:], usage)
        enable_compilation_cache()
        main(config, workdir)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT if isinstance(error, InputError) else _SYSTEM_FAULT)
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on from the last generation.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
