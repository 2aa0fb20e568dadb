"""The commands and their flags. Each imports its work only when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from scenejax.cli.running import FAULT, complain, end_now, entry_point, run_and_tell, wait_for_interrupt

app = typer.Typer(
    help="Classify scene images, above all poor ones with few labels.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A folder of images or of class folders, a table of labels, a named set, or tfds:NAME.",
    ),
]
ModelFolder = Annotated[str, Argument(metavar="MODEL", help="A run folder, or the model folder in it.")]
Skip = Annotated[
    bool, Option("--skip-unreadable", help="Leave out files that cannot be read, and count them.")
]
Bands = Annotated[
    str | None,
    Option(metavar="3,2,1", help="The bands to read as red, green and blue, or one as grey, counted from 1."),
]
Classes = Annotated[
    str | None,
    Option(
        metavar="NAMES",
        help='All classes, as "a,b,c" or a text file with one on each line. "name: words" describes one.',
    ),
]
About = Annotated[
    str | None,
    Option(metavar="TEXT", help='What the images are, such as "aerial photos". [default: found from them]'),
]
Unlabelled = Annotated[
    str | None, Option(metavar="PATH", help="A folder of more images, which need no labels.")
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Chooses all that is random.")]
Interval = Annotated[float, Option(help="The most seconds between a video's keyframes.")]
_AGAIN = "Run the same command to start again."


@app.command()
def fit(
    data: Source,
    out: Annotated[Path, Option(metavar="DIR", help="The run folder to write.")],
    classes: Classes = None,
    about: About = None,
    unlabelled: Unlabelled = None,
    method: Annotated[
        Literal["auto", "mpso", "fusion", "sparse"],
        Option(
            case_sensitive=False,
            help="auto and fusion download pretrained weights; mpso and sparse need none.",
        ),
    ] = "auto",
    test: Annotated[
        str | None, Option(metavar="DATA", help="Test on this, and train on all of DATA.")
    ] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME", help="The pretrained network, such as dinov2_base. [default: chosen on DATA]"),
    ] = None,
    minutes: Annotated[
        float | None, Option(help="A rough time budget. Without one, the result depends on DATA alone.")
    ] = None,
    seed: Seed = 0,
    size: Annotated[
        int | None, Option(help="The side that images are stretched to. [default: theirs, up to 256]")
    ] = None,
    bands: Bands = None,
    skip_unreadable: Skip = False,
) -> None:
    """Train a model from labels, class names or both, test it, and write a report."""
    with entry_point():
        from scenejax.apps.fit import FitStudy
        from scenejax.apps.runs.protocol import Protocol

        protocol = Protocol(
            data, size, validation=0, test_source=test, skip_unreadable=skip_unreadable, bands=bands
        )
        run_and_tell(FitStudy(seed, protocol, method, minutes, backbone, classes, about, unlabelled), out)


@app.command()
def suggest(
    data: Source,
    count: Annotated[int, Option(metavar="N", help="How many images to list.")],
    out: Annotated[
        Path,
        Option(metavar="FILE.csv", help="The table to write. If you have filled it in, it is continued."),
    ],
    classes: Classes = None,
    about: About = None,
    unlabelled: Unlabelled = None,
    random: Annotated[bool, Option("--random", help="Draw them at random, for a fair test.")] = False,
    seed: Seed = 0,
    bands: Bands = None,
    skip_unreadable: Skip = False,
) -> None:
    """List the images that are most worth labelling next."""
    with entry_point():
        from scenejax.apps.suggest import write_suggestions

        written = write_suggestions(
            data,
            count,
            out,
            classes=classes,
            about=about,
            unlabelled=unlabelled,
            random=random,
            seed=seed,
            bands=bands,
            skip_unreadable=skip_unreadable,
        )
        rest = " No others are left, apart from copies." * (written.images < count)
        print(f"Images added to {out}: {written.images}. Labels so far: {written.labels}.{rest}")
        use = "give it to `scenejax fit` as --test" if random else "run `scenejax fit` on it, or this again"
        print(f"Fill in its label column, and then {use}.")


@app.command()
def label(
    path: Annotated[str, Argument(metavar="PATH", help="A folder of images or videos, or a table.")],
    out: Annotated[
        Path,
        Option(metavar="FILE.csv", help="The table that keeps the labels. One that exists is continued."),
    ],
    classes: Classes = None,
    about: About = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any port that is free.")] = 0,
    bands: Bands = None,
) -> None:
    """Label images on a page in your browser, with a model's help, and sort them into folders."""
    with entry_point("Run the same command to go on."):
        from scenejax.apps.label.server import LabellingPage

        page = LabellingPage(path, out, classes=classes, about=about, port=port, bands=bands)
        print(f"Open this address in your browser:\n\n  {page.address}\n")
        print(f"Each label is saved in {out} at once. Press Ctrl-C here when you are done.", flush=True)
        wait_for_interrupt()
        page.stop_serving()
        end_now(f"\nStopped. Your labels are in {out}. Run the same command to go on.")


@app.command()
def predict(
    model: ModelFolder,
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Images, videos, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write here instead of the terminal.")
    ] = None,
    top: Annotated[
        int, Option(metavar="K", min=1, help="List the K likeliest classes, with their probabilities.")
    ] = 1,
    sort_into: Annotated[
        Path | None, Option(metavar="DIR", help="Copy the files into class folders, with unsure ones apart.")
    ] = None,
    explain: Annotated[
        Path | None, Option(metavar="DIR", help="Write a heat map for each image. This is 50 times as slow.")
    ] = None,
    interval: Interval = 2.0,
) -> None:
    """Label images and videos. The exit code is 1 if any file could not be read."""
    with entry_point(_AGAIN):
        from scenejax.apps.predict import label_files, write_rows
        from scenejax.model.storage import load

        if not (loaded := load(model)).is_calibrated:
            complain("This model has no held-out predictions, so its confidences are not calibrated.")
        top = min(top, len(loaded.classes))
        _end(write_rows(label_files(loaded, paths, interval, top, sort_into, explain), out, top))


@app.command()
def evaluate(
    model: ModelFolder,
    data: Source,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write results.json and report.html.")],
    skip_unreadable: Skip = False,
) -> None:
    """Score a model on labelled images: on their test split, if they have one."""
    with entry_point():
        from scenejax.apps.evaluate import Scoring

        run_and_tell(Scoring(model=model, source=data, skip_unreadable=skip_unreadable), out)


@app.command()
def check(
    data: Source,
    everything: Annotated[bool, Option("--all", help="List every case of each fault.")] = False,
    bands: Bands = None,
) -> None:
    """Say what is wrong with a data set. The exit code is 1 if any file could not be read."""
    with entry_point(_AGAIN):
        from scenejax.data import inspection

        found = inspection.check(data, bands)
        print(found.text(None) if everything else found.text())
        _end(sum(len(finding.cases) for finding in found.findings if finding.kind == "unreadable"))


@app.command()
def restore(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Images, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write them, as PNG.")],
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="srcnn, mpso_srcnn, aplus, anr, sc, bicubic, bilateral, clahe, dehaze, or a model folder.",
        ),
    ] = "srcnn",
    scale: Annotated[
        int | None, Option(min=1, max=8, help="Enlarge by this. [default: 2 for super-resolution, else 1]")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace earlier outputs. Inputs never are.")
    ] = False,
) -> None:
    """Write restored copies of images."""
    with entry_point("Add --overwrite to start again."):
        from scenejax.apps.restore import restore_files

        written, faults = restore_files(paths, out, method, scale, overwrite)
        print(f"Wrote {written} images to {out}.")
        _end(len(faults), *faults)


@app.command()
def keyframes(
    videos: Annotated[list[str], Argument(metavar="VIDEO...", help="Videos, or folders of them.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="Gets a folder of images for each video, and labels.csv.")
    ],
    interval: Interval = 2.0,
) -> None:
    """Turn footage into images to label."""
    with entry_point("Run it again on the videos that are left."):
        from scenejax.apps.keyframes import extract_keyframes

        written, faults = extract_keyframes(videos, out, interval)
        print(f"Wrote {written} keyframes to {out}. Fill in the labels in its labels.csv, and fit on that.")
        _end(len(faults), *faults)


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Delete what scenejax keeps there.")] = False,
) -> None:
    """Show the size of the cache, or clear it. Pretrained weights are in the Hugging Face hub's own cache."""
    from scenejax.runtime.cache import cache_root, cache_sizes, clear_cache

    with entry_point(_AGAIN):
        if clear:
            clear_cache()
        sizes = cache_sizes()
        print(cache_root())
        for kind, size in (sizes | {"total": sum(sizes.values())}).items():
            print(f"  {kind:<10}{size / 2**20:>10,.1f} MiB")


def _end(unreadable: int, *faults: str) -> None:
    if unreadable:
        complain("\n  ".join([f"Files that could not be read: {unreadable}.", *faults]))
        sys.exit(FAULT)
