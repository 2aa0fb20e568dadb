"""Stages made of stages."""

import dataclasses
import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from scenejax.data.dataset import Data
from scenejax.data.photos import photo_tiles
from scenejax.data.splits import hold_out
from scenejax.errors import InputError
from scenejax.stages.base import Cost, Info, Shape, Stage
from scenejax.stages.head import Head, score_of, split_head
from scenejax.stages.registry import register
from scenejax.stages.settings import require_known

_HELD_OUT = 0.1
_PHOTO_TILE = 96
_MOST_PHOTO_TILES = 2000


@dataclass(frozen=True)
class Composite(Stage):
    """Named stages. The state and the info are dictionaries by name."""

    parts: tuple[tuple[str, Stage], ...]

    def __post_init__(self) -> None:
        for name, stage in self.parts:
            if not isinstance(stage, Stage):
                hint = f" Write {stage.__name__}(), with brackets." if isinstance(stage, type) else ""
                raise InputError(f"{name!r} is {stage!r}, which is not a stage.{hint}")

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.parts]

    def __getitem__(self, name: str) -> Stage:
        require_known(name, self.names, "stage of this pipeline")
        return dict(self.parts)[name]

    @property
    def uses_labels(self) -> bool:  # type: ignore[override]
        return any(stage.uses_labels for _, stage in self.parts)

    @property
    def on_host(self) -> bool:  # type: ignore[override]
        return any(stage.on_host for _, stage in self.parts)

    @property
    def chooses(self) -> bool:
        return any(_chooses(stage) for _, stage in self.parts)

    @property
    def brief(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={stage.brief}' for name, stage in self.parts)})"

    def settled(self, info: Info) -> Self:
        parts = tuple(
            (name, stage.settled(info[name]) if name in info else stage) for name, stage in self.parts
        )
        return dataclasses.replace(self, parts=parts)

    def cost(self, shape: Shape, count: int) -> Cost:
        costs = [stage.cost(shape, count) for _, stage in self.parts]
        return Cost(sum(cost.fit for cost in costs), sum(cost.apply for cost in costs))

    def setting(self, path: str) -> Any:
        """The value at a path such as "features.depth", or a whole stage for "features"."""
        name, _, rest = path.partition(".")
        stage = self[name]
        return stage.setting(rest) if rest else stage

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        stages = dict(self.parts)
        inner: dict[str, dict[str, Any]] = {}
        for path, value in settings.items():
            name, _, rest = path.partition(".")
            require_known(name, self.names, "stage of this pipeline")
            if rest:
                inner.setdefault(name, {})[rest] = value
            else:
                stages[name] = value
        stages |= {name: stages[name].with_settings(changes) for name, changes in inner.items()}
        return dataclasses.replace(self, parts=tuple(stages.items()))


def stage_key(key: PRNGKeyArray, name: str) -> PRNGKeyArray:
    """A stage's key depends on its name alone, so pipelines with a common prefix share its fit."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()) >> 1)


def _chooses(stage: Stage) -> bool:
    return isinstance(stage, Head | Composite) and stage.chooses


def fit_part(stage: Stage, key: PRNGKeyArray, data: Data, is_judged: bool = True) -> tuple[PyTree, Info]:
    """Fits one stage of a pipeline on the rows that it may see. One that uses labels gets only labelled rows.

    With `is_judged`, the validation view is still to judge its outputs. A head that makes its own features,
    as `Fusion` does, ends by training on that view, and so does not get it then.
    """
    if type(stage) is Chain:
        return stage.fit_and_keep(key, data, is_judged)[:2]
    if is_judged and split_head(stage)[0] is not None:
        data = dataclasses.replace(data, validation=None)
    takes_all = isinstance(stage, Composite) or (isinstance(stage, Head) and stage.takes_unlabelled)
    return stage.fit(key, data.labelled() if stage.uses_labels and not takes_all else data)


def pass_through(stage: Stage, state: PyTree, data: Data) -> Data:
    """The data after a fitted stage: kept if it is no larger than before, else computed when read."""
    after = stage.transform(state, data)
    small = math.prod(after.shape) * after.inputs.dtype.itemsize <= max(math.prod(data.shape), 2**15)
    return after.cached() if small and after is not data else after


@register("chain")
class Chain(Composite):
    """Stages one after another. Make one with `chain`."""

    @property
    def makes_images(self) -> bool:  # type: ignore[override]
        return all(stage.makes_images for _, stage in self.parts)

    @property
    def head(self) -> Head:
        """The last stage. If that is no `Head`, a plain one stands for it, which is not calibrated."""
        last = self.parts[-1][1]
        return last.head if isinstance(last, Chain) else last if isinstance(last, Head) else Head()

    @property
    def needs_labels(self) -> bool:
        return Chain(self.parts[:-1]).uses_labels if self.head.takes_unlabelled else self.uses_labels

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return self.fit_and_keep(key, data)[:2]

    def fit_and_keep(
        self, key: PRNGKeyArray, data: Data, is_judged: bool = False
    ) -> tuple[PyTree, Info, Data]:
        """Also gives the data that entered the last stage. `is_judged` is as in `fit_part`."""
        states, infos, borrowed = {}, {}, False
        for position, (name, stage) in enumerate(self.parts):
            rest, own_key = Chain(self.parts[position + 1 :]), stage_key(key, name)
            if stage.uses_labels and rest.chooses and data.validation is None:
                # Behind a stage that has seen the labels, only images it has not seen show the true error.
                data, borrowed = hold_out(data, _HELD_OUT), True
            if isinstance(stage, Head) and not rest.parts and stage.split()[0] is None:
                data = data.cached()  # A head reads all its rows, and so may the caller.
            states[name], infos[name] = fit_part(stage, own_key, data, is_judged or rest.chooses)
            if borrowed and _chooses(stage) and not rest.chooses and data.validation is not None:
                data = data.with_validation_joined()
                states[name], _ = fit_part(stage.settled(infos[name]), own_key, data)
            if rest.parts:
                data = pass_through(stage, states[name], data)
        return states, infos, data

    def apply(self, state: PyTree, x: Array) -> Array:
        for name, stage in self.parts:
            x = stage(state[name], x)
        return x

    def transform(self, state: PyTree, data: Data) -> Data:
        for name, stage in self.parts:
            data = stage.transform(state[name], data)
        return data

    def score(self, state: PyTree, data: Data) -> float:
        name, last = self.parts[-1]
        return score_of(last, state[name], Chain(self.parts[:-1]).transform(state, data))

    def suited_to(self, shape: Shape) -> Self:
        stages = dict(self.parts)
        for name, stage in self.parts:
            stages[name] = stage.suited_to(shape)
            if not stage.makes_images:
                break
        return dataclasses.replace(self, parts=tuple(stages.items()))


@register("chain_on_photos")
class ChainOnPhotos(Chain):
    """A chain that learns from other photos, and never from the data. Make one with `learn_from`."""

    photos: str | os.PathLike = "sample_photos"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.uses_labels:
            raise InputError("Only stages that use no labels can learn from other photos.")

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        return super().fit(key, photo_tiles(self.photos, _PHOTO_TILE, _MOST_PHOTO_TILES))


@register("concat")
class Concat(Composite):
    """Stages side by side on the same input. Make one with `concat`."""

    def fit(self, key: PRNGKeyArray, data: Data) -> tuple[PyTree, Info]:
        fits = {name: fit_part(stage, stage_key(key, name), data) for name, stage in self.parts}
        return {name: fit[0] for name, fit in fits.items()}, {name: fit[1] for name, fit in fits.items()}

    def apply(self, state: PyTree, x: Array) -> Array:
        return jnp.concatenate(
            [stage.apply(state[name], x).reshape(len(x), -1) for name, stage in self.parts], 1
        )

    def transform(self, state: PyTree, data: Data) -> Data:
        return Data.beside(*(stage.transform(state[name], data) for name, stage in self.parts))

    def suited_to(self, shape: Shape) -> Self:
        return dataclasses.replace(self, parts=tuple((name, s.suited_to(shape)) for name, s in self.parts))


def _named(stages: tuple[Stage, ...], named: dict[str, Stage]) -> tuple[tuple[str, Stage], ...]:
    if not stages and not named:
        raise InputError("Give at least one stage.")
    return (*((str(number), stage) for number, stage in enumerate(stages)), *named.items())


def chain(*stages: Stage, **named: Stage) -> Chain:
    """Runs stages in order. Those without a keyword are named "0", "1" and so on.

    >>> pipeline = chain(features=sj.DCNN(), head=sj.ELM())
    >>> pipeline.with_settings({"features.depth": 2})["features"].depth
    2
    """
    return Chain(_named(stages, named))


def concat(*stages: Stage, **named: Stage) -> Concat:
    """Joins the flattened outputs of stages. They are named as in `chain`.

    >>> sj.concat(sj.Shrink(8), sj.Shrink(16)).apply({"0": {}, "1": {}}, images).shape
    (4, 320)
    """
    return Concat(_named(stages, named))


def learn_from(photos: str | os.PathLike, *stages: Stage, **named: Stage) -> ChainOnPhotos:
    """A chain that is fitted on grey tiles of a folder of photos, so that one fit serves every split.

    >>> sj.learn_from("sample_photos", sift=sj.SIFT(), codes=sj.Words()).names
    ['sift', 'codes']
    """
    return ChainOnPhotos(_named(stages, named), photos)


def as_chain(pipeline: Stage) -> Chain:
    return pipeline if type(pipeline) is Chain else chain(pipeline)
