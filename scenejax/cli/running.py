"""What every entry point does around its work: logging, the compilation cache, and exit codes."""

import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenejax.errors import InputError, printable
from scenejax.runtime.cache import cache_root, enable_compilation_cache
from scenejax.runtime.disk import is_disk_full

if TYPE_CHECKING:
    from scenejax.apps.runs.experiment import Experiment

FAULT, BAD_INPUT, INTERRUPTED = 1, 2, 130


def complain(message: object) -> None:
    print(*map(printable, str(message).split("\n")), sep="\n", file=sys.stderr)


def _in_words(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if not is_disk_full(error):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    place, advice = error.filename or "the output", "Free some space"
    if Path(place).is_relative_to(cache_root()):
        place = f"the cache {cache_root()}"
        advice = "Free some space, run `scenejax cache --clear`, or set SCENEJAX_CACHE to another folder"
    return f"Cannot write {place}, as the disk is full ({error.strerror}). {advice}. Then try again."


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
        complain(f"Error: {_in_words(error)}")
        if is_disk_full(error):
            earlier_hook = sys.unraisablehook  # Writes may go on failing until the process has ended.
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAULT)
    except KeyboardInterrupt:
        complain(f"\nStopped. {after_interrupt}")
        sys.exit(INTERRUPTED)
    finally:
        sys.unraisablehook = earlier_hook


def run_and_tell(experiment: "Experiment", folder: Path) -> None:
    print(f"\n{experiment.summary(experiment.run(folder))}\n")
    if (folder / "model").is_dir():
        print(f"Model:  {folder / 'model'}")
    print(f"Report: {folder / 'report.html'}")
