"""Runs one benchmark. Each is a module of this package whose `run()` yields rows."""

import argparse
import importlib
import json
from pathlib import Path

from benchmarks.measure import table
from scenejax.errors import InputError

NAMES = ("population", "swarm", "backbones", "sparse", "restoration", "video")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file")
    arguments = parser.parse_args()
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent}")
    try:
        rows = list(importlib.import_module(f"benchmarks.{arguments.name}").run())
    except ModuleNotFoundError as error:
        parser.exit(2, f"This benchmark needs {error.name}. Install the peers: pip install -e '.[bench]'\n")
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")
    print(table(rows))
    if arguments.json:
        records = [{key: value for key, value in row._asdict().items() if value is not None} for row in rows]
        arguments.json.write_text(json.dumps(records, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
