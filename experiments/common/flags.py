"""`--config`, its overrides, and `--workdir`. ml-collections alone would drop some mistakes silently."""

import argparse
import difflib
import runpy
from collections.abc import Iterator
from pathlib import Path

from absl import flags
from ml_collections import ConfigDict, config_flags

from scenejax.errors import InputError
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.hosts import join_hosts

# How a benchmark set is treated on purpose, and what another source gets instead unless a flag says so.
_OTHER_SOURCE = {"scale": 1.0, "resplit": False, "size": None}


def parse_flags(arguments: list[str], usage: str) -> tuple[ConfigDict, Path]:
    """The resolved config and the run folder. The default folder is named after the config's content."""
    parser = argparse.ArgumentParser(usage=usage, allow_abbrev=False)
    parser.add_argument("--config", required=True, help="a config file, with an optional :variant")
    parser.add_argument("--workdir", help="the run folder (default: runs/CONFIG-DIGEST)")
    parser.add_argument("--show", action="store_true", help="print every setting, and stop")
    parser.add_argument("--distributed", action="store_true", help="join a TPU pod, Slurm or Open MPI job")
    known, overrides = parser.parse_known_args(arguments)

    if known.distributed:
        join_hosts()
    name, found, variant = known.config.rpartition(".py:")
    file = Path(f"{name}.py" if found else known.config)
    config = _read(file, variant if found else "")
    own_source = config.data.source
    given = _override(config, overrides)
    if config.data.source != own_source:
        unset = [key for key in _OTHER_SOURCE if key in config.data and f"data.{key}" not in given]
        config.data.update({key: _OTHER_SOURCE[key] for key in unset})
    if known.show:
        print(*(f"--config.{path}={value!r}".replace(", ", ",") for path, value in _leaves(config)), sep="\n")
        parser.exit()
    return config, Path(known.workdir or f"runs/{file.stem}-{fingerprint(config.to_dict())[:6]}")


def _read(file: Path, variant: str) -> ConfigDict:
    if not file.is_file():
        raise InputError(f"There is no config file {str(file)!r}. Try --config=configs/demo.py.")
    try:
        get_config = runpy.run_path(str(file))["get_config"]
        return (get_config(variant) if variant else get_config()).lock()
    except Exception as error:
        raise InputError(f"The config {file} failed: {type(error).__name__}: {error}") from error


def _override(config: ConfigDict, overrides: list[str]) -> list[str]:
    """Applies `--config.a.b=VALUE` flags, and returns their paths."""
    paths, given = dict(_leaves(config)), []
    for override in overrides:
        flag, equals, value = override.partition("=")
        path = flag.removeprefix("--config.")
        if path == flag or not equals:
            raise InputError(f"Cannot read the argument {override!r}. Write overrides as --config.a.b=VALUE.")
        if path not in paths:
            near = difflib.get_close_matches(path, paths, 1, 0.5)
            hint = f" Did you mean --config.{near[0]}?" if near else ""
            raise InputError(f"The config has no field {path!r}.{hint} Add --show to list all fields.")
        values = flags.FlagValues()
        config_flags.DEFINE_config_dict("config", config, flag_values=values, sys_argv=["", override])
        try:
            values(["", override])  # Changes `config` in place.
        except (flags.Error, TypeError, ValueError, SyntaxError) as error:
            raise InputError(f"{value!r} does not suit {path}, which is now {paths[path]!r}.") from error
        given.append(path)
    return given


def _leaves(config: ConfigDict, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in config.items():
        yield from (
            _leaves(value, f"{prefix}{name}.") if isinstance(value, ConfigDict) else [(prefix + name, value)]
        )
