"""How well each rule searches, whether short trials rank as long ones do, and the study of batch size.

    python -m benchmarks.rules FOLDER [--demo]

Every network of a grid is trained once, on 15-Scene at 32×32, and its score is kept in FOLDER. Each rule then
searches that table with many seeds. A point that a rule asks for again costs nothing, as in a real search.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from tabulate import tabulate

import scenejax as sj
from benchmarks.inputs import scenes
from benchmarks.measure import installed
from benchmarks.peers.tpe import suggested
from scenejax.swarm.rules import RULES
from scenejax.tuning.candidates import Family
from scenejax.tuning.level import Level
from scenejax.tuning.session import Session, open_session

PIPELINE = sj.chain(features=sj.DCNN(depth=3, width=16, max_width=96), head=sj.ELM(kernel="rbf", gamma=1.0))
GRID: dict[str, tuple] = {
    "features.depth": (2, 3, 4),
    "features.stride": (1, 2),
    "features.kernel": (3, 7),
    "features.width": (8, 16, 24),
    "features.learning_rate": (1e-3, 4e-3, 0.016, 0.064, 0.25),
}
SPACE = sj.Space({path: sj.Choice(values) for path, values in GRID.items()})
PLACES = sj.Space({path: sj.Int(0, len(values) - 1) for path, values in GRID.items()})
STEPS, LONG_STEPS, RANKED = 100, 1000, 12
PARTICLES, GENERATIONS, SEEDS = 6, 7, 200
BATCH_SIZES, IMAGES_SEEN = (10, 25, 50, 100), 4000

Place = tuple[int, ...]


def scores(session: Session, shape: tuple[int, ...], places: list[Place], steps: int) -> np.ndarray:
    family = Family(PIPELINE, SPACE, sj.Effort(steps=steps, rungs=1), shape)
    settings = [{path: GRID[path][at] for path, at in zip(GRID, place, strict=True)} for place in places]
    outcomes = session.score(f"{steps} steps", family, [family.candidate(each) for each in settings])
    return np.array([outcome.score or 0 for outcome in outcomes])


def asked_by_swarm(rule: str, table: np.ndarray, seed: int) -> Iterator[Place]:
    swarm = RULES[rule](PARTICLES, GENERATIONS)
    state = swarm.init(jax.random.key(seed), len(GRID))
    for _ in range(GENERATIONS):
        yield from (places := [tuple(PLACES.decode(at).values()) for at in np.asarray(swarm.ask(state))])
        state = swarm.tell(state, -np.array([table[place] for place in places]))


def asked_by_tpe(table: np.ndarray, seed: int) -> Iterator[Place]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    for _ in range(PARTICLES * GENERATIONS):
        yield (place := tuple(suggested(trial := study.ask(), PLACES).values()))
        study.tell(trial, table[place])


def best_so_far(table: np.ndarray, asked: Iterator[Place]) -> np.ndarray:
    """After each different trial. A rule that has run out of new ones stays at its best."""
    best = np.maximum.accumulate([table[place] for place in dict.fromkeys(asked)])
    return np.pad(best, (0, PARTICLES * GENERATIONS - len(best)), "edge")


def rule_curves(table: np.ndarray) -> dict[str, np.ndarray]:
    """For each rule, seeds × trials."""
    askers: dict[str, Callable] = {rule: partial(asked_by_swarm, rule) for rule in RULES}
    askers |= {"tpe": asked_by_tpe} if installed("optuna") else {}
    return {
        name: np.array([best_so_far(table, ask(table, seed)) for seed in range(SEEDS)])
        for name, ask in askers.items()
    }


def batch_curve(session: Session, shape: tuple[int, ...], size: int) -> list[Any]:
    """The best score after each generation of a real search. Every trial sees as many images."""
    space = sj.Space({"features.width": sj.Int(8, 24, 8), "features.learning_rate": sj.LogReal(1e-3, 0.25)})
    effort = sj.Effort(3, GENERATIONS, IMAGES_SEEN // size, rungs=1)
    family = Family(PIPELINE.with_settings({"features.batch_size": size}), space, effort, shape)
    (level := Level(f"batch {size}", session, family)).run(GENERATIONS)
    return list({trial.generation: trial.best_so_far for trial in level.trials}.values())


def figure(curves: dict[str, np.ndarray], batches: dict[int, list[Any]]) -> Figure:
    whole = Figure(figsize=(9.6, 3.6), layout="constrained")
    left, right = whole.subplots(1, 2)
    for name, curve in curves.items():
        trials, mean, error = np.arange(curve.shape[1]) + 1, 100 * curve.mean(0), 196 * stats.sem(curve)
        left.plot(trials[3:], mean[3:], label=name)
        left.fill_between(trials[3:], (mean - error)[3:], (mean + error)[3:], alpha=0.2)
    for size, best in batches.items():
        right.plot(np.arange(len(best)) + 1, 100 * np.array(best), "o-", label=f"batch {size}")
    for axes, label in ((left, "Different trials"), (right, "Generation")):
        axes.set(xlabel=label, ylabel="Best validation accuracy so far, %")
        axes.legend(frameon=False)
    return whole


def main(folder: Path, demo: bool) -> None:
    sj.enable_compilation_cache()
    train, validation, _ = scenes(demo, 32)
    train, sizes = train.sample(1500), [len(values) for values in GRID.values()]
    places = list(itertools.product(*map(range, sizes)))
    with open_session(jax.random.key(0), PIPELINE, train, validation, None, folder) as session:
        table = scores(session, train.shape, places, STEPS).reshape(sizes)
        some = [places[at] for at in np.random.default_rng(0).choice(len(places), RANKED, replace=False)]
        long = scores(session, train.shape, some, LONG_STEPS)
        batches = {size: batch_curve(session, train.shape, size) for size in BATCH_SIZES}
    curves = rule_curves(table)
    figure(curves, batches).savefig(folder / "rules.png", dpi=100)

    print(f"The table's median is {np.median(table):.1%}, and its best {table.max():.1%}.\n")
    shown = (6, 12, 18, 24, 42)
    rows = [
        [name, *(f"{100 * c[:, n - 1].mean():.2f} ± {196 * stats.sem(c[:, n - 1]):.2f}" for n in shown)]
        for name, c in curves.items()
    ]
    print(tabulate(rows, ["Rule", *(f"{n} trials" for n in shown)], "github"), end="\n\n")
    rows = [[str(size), *(100 * score for score in best)] for size, best in batches.items()]
    print(
        tabulate(rows, ["Batch", *map(str, range(1, GENERATIONS + 1))], "github", floatfmt=".1f"), end="\n\n"
    )
    agreement = stats.spearmanr([table[place] for place in some], long).statistic
    print(
        f"Spearman's correlation of {RANKED} networks after {STEPS} and {LONG_STEPS} steps: {agreement:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rules")
    parser.add_argument("folder", type=Path, help="keeps the scores, and gets rules.png")
    parser.add_argument("--demo", action="store_true", help="use the demo data")
    main(**vars(parser.parse_args()))
