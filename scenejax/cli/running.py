"""What every entry point does around its work: logging, the compilation cache, and exit codes."""

import io
import logging
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from scenejax.errors import InputError, printable
from scenejax.runtime.cache import enable_compilation_cache
from scenejax.runtime.disk import is_disk_full
from scenejax.runtime.messages import in_words

if TYPE_CHECKING:
    from scenejax.apps.runs.experiment import Experiment

FAULT, BAD_INPUT, INTERRUPTED = 1, 2, 130


def complain(message: object) -> None:
    print(*map(printable, str(message).split("\n")), sep="\n", file=sys.stderr)


def _repeat_lost_interrupt(lost: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback of the garbage collector, where JAX has one."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    # After a failed save, TensorStore reports this of each write that was still under way.
    elif str(lost.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(lost)


@contextmanager
def entry_point(
    after_interrupt: str = "Run the same command again to go on from where it was.",
) -> Iterator[None]:
    """What a user can mend ends in one plain message."""
    log = logging.getLogger("scenejax")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    # We state our own limit for pixels, and a file with odd metadata still shows its picture.
    warnings.filterwarnings("ignore", module="PIL")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    earlier_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
    try:
        enable_compilation_cache()
        yield
    except BrokenPipeError:
        os._exit(FAULT)  # The reader has all that it wants, and a normal exit would write again.
    except (InputError, OSError) as error:
        complain(f"Error: {in_words(error)}")
        if is_disk_full(error):
            earlier_hook = sys.unraisablehook  # Writes may go on failing until the process has ended.
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAULT)
    except KeyboardInterrupt:
        complain(f"\nStopped. {after_interrupt}")
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = earlier_hook


def wait_for_interrupt() -> None:
    with suppress(KeyboardInterrupt):
        while True:
            time.sleep(60)


def end_now(message: str) -> NoReturn:
    """A normal exit would wait for JAX's work in other threads, or crash in the middle of it."""
    print(message, flush=True)
    os._exit(0)


def run_and_tell(experiment: "Experiment", folder: Path) -> None:
    print(f"\n{experiment.summary(experiment.run(folder))}\n")
    if (folder / "model").is_dir():
        print(f"Model:  {folder / 'model'}")
    print(f"Report: {folder / 'report.html'}")
