"""Runs one benchmark. Each is a module of this package whose `run(demo)` yields rows."""

import argparse
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

import jax

import scenejax as sj
from benchmarks.measure import table

NAMES = ("search", "population", "swarm", "elm", "backbones", "sparse", "restoration", "folder", "video")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--demo", action="store_true", help="small, on the demo data and random weights")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file")
    arguments = parser.parse_args()
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")

    rows = []
    # PyTorch needs room beside JAX on the same GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with tempfile.TemporaryDirectory() as compiled:
        jax.config.update("jax_compilation_cache_dir", compiled)
        sj.enable_compilation_cache()
        try:
            for row in importlib.import_module(f"benchmarks.{arguments.name}").run(arguments.demo):
                rows.append(row)
                print(*row, sep="; ", file=sys.stderr)
        except ModuleNotFoundError as error:
            parser.exit(
                2, f"This benchmark needs {error.name}. Install the peers: pip install -e '.[bench]'\n"
            )
        except sj.InputError as error:
            parser.exit(2, f"Error: {error}\nWith --demo, a benchmark needs no data and no weights.\n")
    if not rows:
        parser.exit(2, "None of this benchmark's peers is installed: pip install -e '.[bench]'\n")

    print(table(rows))
    if arguments.json:
        records = [{key: value for key, value in row._asdict().items() if value is not None} for row in rows]
        arguments.json.write_text(json.dumps(records, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
