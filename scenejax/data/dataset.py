"""`Data`: inputs with their labels."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import chex
import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from scenejax.data.images.decoding import Preparation
from scenejax.data.images.rereading import from_pixels_alone, keeping_bands, read_again, reads_alike
from scenejax.data.rows import Joined, Rows, Selected, SideBySide, mapped
from scenejax.data.task import Task
from scenejax.display.embedding import classes_html
from scenejax.errors import InputError
from scenejax.runtime.batching import allocate, batch_rows
from scenejax.runtime.cache import fingerprint
from scenejax.runtime.progress import progress_bar

# Far outside every list of classes, so that using it as a class number fails. −1 would pass as the last one.
NO_LABEL = np.iinfo(np.int32).min
_COLUMNS = (
    *("labels", "names", "groups", "splits", "files", "digests", "quality"),
    *("declared_groups", "sources", "given_targets"),
)
_CLASSES_SHOWN, _PICTURES_SHOWN = 30, 5
_ROWS_PER_UPDATE = 256


@dataclass(frozen=True, eq=False, repr=False)
class Data:
    """A batched view of inputs on disk or in memory.

    >>> test.take(np.arange(5)).map(sj.ops.luminance).array().shape
    (5, 32, 32, 1)

    Attributes:
        inputs: Images `(n, height, width, channels)`, or what stages have made of them.
        labels: Each row's index into `classes`, or `NO_LABEL`. Any negative number counts as that.
        classes: The class names.
        names: Each row's file, relative to its source.
        groups: Rows of one group never straddle a split. Identical images share one.
        splits: "train", "val" or "test" for each row, if the source came with a split.
        files: Each row's full path, for as long as the inputs are those files' pixels.
        digests: A digest of each row's pixels as they were loaded.
        quality: The user's rating of each row; higher is better.
        sharp: The images before they were degraded on purpose. `None` means that they came as they are.
        validation: Rows that stages may use for choices, but not for training.
        dropped: How many training copies of a test image the split removed.
        skipped: The unreadable files that loading left out, each with its fault.
        reusable: These images may come again, so costly outputs are worth keeping on disk.
        declared_groups: `groups` from identical pixels and the user's own groups alone.
        preparation: How the images were read, with their bands and scale. A model trained on them keeps it.
        sources: Each row's file or array, kept if other bands or another scale may have to be read from it.
        edits: What `map` has done to those since, to be done again after such a reading.
        task, given_targets: What a model is to learn, if not one class for each row. See `with_targets`.
    """

    inputs: Rows
    labels: Int[np.ndarray, " n"]
    classes: tuple[str, ...]
    names: np.ndarray
    groups: np.ndarray
    splits: np.ndarray | None = None
    files: np.ndarray | None = None
    digests: np.ndarray | None = None
    quality: np.ndarray | None = None
    sharp: Rows | None = None
    validation: "Data | None" = None
    dropped: int = 0
    skipped: tuple[str, ...] = ()
    reusable: bool = True
    declared_groups: np.ndarray | None = None
    preparation: Preparation | None = None
    sources: np.ndarray | None = None
    edits: tuple[tuple[Callable[..., jax.Array], tuple, bool], ...] = ()
    task: Task = Task()
    given_targets: Float[np.ndarray, "n classes"] | None = None

    def __post_init__(self) -> None:
        chex.assert_equal_shape_prefix([self.labels, self.names, self.groups], 1)
        if (is_missing := self.labels < 0).any():
            object.__setattr__(self, "labels", np.where(is_missing, NO_LABEL, self.labels.astype(np.int32)))

    @staticmethod
    def unlabelled(inputs: Rows, classes: tuple[str, ...] = ()) -> "Data":
        """Rows that are only to be transformed. Nothing made from them is kept on disk."""
        numbers = np.arange(inputs.shape[0])
        return Data(inputs, np.full(len(numbers), NO_LABEL), classes, numbers, numbers, reusable=False)

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Data({len(self)} inputs of shape {self.shape}, {len(self.classes)} classes)"

    def _repr_html_(self) -> str:
        rows, are_images = [], len(self.shape) == 3 and self.inputs.dtype == np.uint8
        for label, name in enumerate(self.classes[:_CLASSES_SHOWN]):
            members = self.take(self.labels == label)
            rows.append(
                (name, len(members), list(members.sample(_PICTURES_SHOWN).stored()) if are_images else [])
            )
        return classes_html(repr(self), rows)

    @property
    def is_labelled(self) -> Bool[np.ndarray, " n"]:
        return self.labels != NO_LABEL

    def labelled(self) -> "Data":
        """The rows that have a label, here and in the validation view."""
        data = self if self.is_labelled.all() else self.take(self.is_labelled)
        validation = None if self.validation is None else self.validation.labelled()
        return data if validation is self.validation else replace(data, validation=validation)

    def with_labels(self, rows: Any, names: Iterable[str | None] | None) -> "Data":
        """The data with these rows in the classes so named. `None` takes a label away, or all of theirs.

        >>> test.with_labels([0, 1], [test.classes[3], None]).is_labelled[:3].tolist()
        [True, False, True]
        """
        numbers = {None: NO_LABEL} | {name: number for number, name in enumerate(self.classes)}
        labels = self.labels.copy()
        given = [None] * len(labels[rows]) if names is None else list(names)
        if unknown := [name for name in given if name not in numbers]:
            raise InputError(f"The label {unknown[0]!r} is not among the classes: {list(self.classes)}.")
        if len(given) != len(labels[rows]):
            raise InputError(f"Got {len(given)} labels for {len(labels[rows])} rows; give one for each.")
        labels[rows] = [numbers[name] for name in given]
        return replace(self, labels=labels)

    @property
    def truth(self) -> np.ndarray:
        """The class numbers or the given targets, from which `Task.targets` makes a batch's targets."""
        if not self.is_labelled.all():
            raise InputError("Some of these images have no label. Use data.labelled() for those that do.")
        return self.labels if self.given_targets is None else self.given_targets

    @property
    def targets(self) -> Float[np.ndarray, "n classes"]:
        return self.task.targets(self.truth, len(self.classes))

    def with_targets(self, targets: Float[np.ndarray, "n classes"], task: Task = Task()) -> "Data":
        """The rows with a teacher's probabilities, or with 0/1 tags under `sj.Tags()`, in place of labels.

        Splits then go by each row's highest target.

        >>> test.with_targets(model.assess(test).probabilities).targets.shape
        (64, 8)
        """
        given, wanted = np.asarray(targets, np.float32), (len(self), len(self.classes))
        if given.shape != wanted or not ((given >= 0) & (given <= 1)).all():
            raise InputError(
                f"Got targets of shape {given.shape}; give numbers from 0 to 1, of shape {wanted}."
            )
        return replace(self, labels=given.argmax(1).astype(np.int32), given_targets=given, task=task)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.inputs.shape[1:])

    @property
    def digest(self) -> str:
        """Changes when the images, their labels or their degradation do."""
        # A few rows show what has been done to the images since they were loaded.
        probe = hashlib.sha256(self.sample(4).stored().tobytes()).hexdigest()
        # A better search for near-copies must not make stored runs look as if they had other data.
        groups = self.groups if self.declared_groups is None else self.declared_groups
        columns = [
            column.tolist()
            for column in (self.digests, groups, self.labels, self.given_targets)
            if column is not None
        ]
        return fingerprint([columns, self.classes, probe])

    def stored(self, indices: np.ndarray | None = None) -> np.ndarray:
        """Some rows, or all, as they are stored: images are uint8."""
        if indices is None and isinstance(self.inputs, np.ndarray):
            return self.inputs
        return self.inputs[np.arange(len(self)) if indices is None else indices]

    def array(self, indices: np.ndarray | None = None) -> Float[np.ndarray, "n ..."]:
        """Some rows, or all, as a stage's `apply` gets them: images are floats from 0 to 1."""
        rows = self.stored(indices)
        return rows / np.float32(255) if rows.dtype == np.uint8 else rows

    def batches(self, size: int | None = None) -> Iterator[tuple[np.ndarray, Int[np.ndarray, " size"]]]:
        """Yields `(inputs, labels)` in order. The last batch may be short."""
        size = size or batch_rows(self.shape)
        for start in range(0, len(self), size):
            indices = np.arange(start, min(start + size, len(self)))
            yield self.array(indices), self.labels[indices]

    def take(self, selection: np.ndarray) -> "Data":
        """The rows with these numbers, or where this mask is true."""
        indices = np.arange(len(self))[selection]
        columns = {name: column[indices] for name in _COLUMNS if (column := getattr(self, name)) is not None}
        sharp = None if self.sharp is None else Selected(self.sharp, indices)
        return replace(self, inputs=Selected(self.inputs, indices), sharp=sharp, **columns)

    def rows_of(self, part: "Data") -> Int[np.ndarray, " n"]:
        """The numbers here of the rows of a part that was taken from this data."""
        order = np.argsort(self.names)
        return order[np.searchsorted(self.names, part.names, sorter=order)]

    def sample(self, count: int) -> "Data":
        """At most `count` rows, spread evenly over the data and so over its classes."""
        by_class = np.argsort(self.labels, kind="stable")
        return self if count >= len(self) else self.take(by_class[np.arange(count) * len(self) // count])

    def relabelled(self, classes: tuple[str, ...]) -> "Data":
        """The same rows, numbered by another list of classes."""
        if classes == self.classes:
            return self
        if self.given_targets is not None:
            raise InputError(
                f"These targets are for the classes {list(self.classes)}, not for {list(classes)}."
            )
        present = [self.classes[label] for label in np.unique(self.labels[self.is_labelled])]
        if unknown := [name for name in present if name not in classes]:
            raise InputError(f"The class {unknown[0]!r} is not among those trained on: {list(classes)}.")
        numbers = np.array([*(classes.index(n) if n in present else -1 for n in self.classes), -1], np.int32)
        return replace(self, labels=numbers[np.maximum(self.labels, -1)], classes=classes)

    def originals(self) -> "Data":
        """The same rows before they were degraded on purpose."""
        if self.sharp is None:
            return self
        return replace(self, inputs=self.sharp, sharp=None, validation=None, edits=())

    def join(self, other: "Data") -> "Data":
        """These rows, then the other's, which are read again if they had other bands or another scale."""
        if (self.classes, self.shape) != (other.classes, other.shape):
            raise InputError(f"Cannot join {self} and {other}: their classes and image sizes must agree.")
        if (self.task, self.given_targets is None) != (other.task, other.given_targets is None):
            raise InputError(f"Cannot join {self} and {other}: they have different kinds of target.")
        other = other if self.preparation is None else other.read_like(self.preparation)
        columns: dict[str, Any] = {}
        for name in _COLUMNS:
            pair = getattr(self, name), getattr(other, name)
            columns[name] = None if any(column is None for column in pair) else np.concatenate(pair)
        if list(map(id, self.edits)) != list(map(id, other.edits)):
            columns["sources"] = None
        sharp = None if self.sharp is None or other.sharp is None else Joined(self.sharp, other.sharp)
        return replace(self, inputs=Joined(self.inputs, other.inputs), sharp=sharp, **columns)

    def read_like(self, preparation: Preparation) -> "Data":
        """The same rows, of the same shape, with another preparation's bands and scale. Edits are redone."""
        own = self.preparation
        if own is None or not len(self) or reads_alike(own, wanted := keeping_bands(own, preparation)):
            return self
        wanted = replace(own, bands=wanted.bands, scale=wanted.scale)
        if (sources := self.files if self.sources is None else self.sources) is None:
            pixels = from_pixels_alone(self.inputs, own, wanted)
            return self if pixels is None else replace(self, inputs=pixels, sharp=None, preparation=wanted)
        pixels = read_again(sources, wanted)
        fresh = replace(self, inputs=pixels, preparation=wanted, edits=(), validation=None)
        for function, parameters, images in self.edits:
            fresh = fresh.map(function, *parameters, images=images)
        return replace(fresh, sharp=None if self.sharp is None else pixels, validation=self.validation)

    def with_validation_joined(self) -> "Data":
        """These rows and those of the validation view, with no such view."""
        return self if self.validation is None else replace(self.join(self.validation), validation=None)

    def map(self, function: Callable[..., jax.Array], *parameters: Any, images: bool = False) -> "Data":
        """Lazily applies the jittable `function(*parameters, batch)`, to the validation view too.

        With `images`, the outputs are stored in 8 bits.
        """
        inputs = mapped(self.inputs, function, parameters, images)
        validation = self.validation
        if validation is not None:
            validation = validation.map(function, *parameters, images=images)
        edits = () if self.sources is None else (*self.edits, (function, parameters, images))
        return replace(self, inputs=inputs, files=None, validation=validation, edits=edits)

    def beside(self, *others: "Data") -> "Data":
        """The same rows with these inputs and the others', flattened and joined."""
        inputs = SideBySide(tuple(data.inputs for data in (self, *others)))
        views = [data.validation for data in (self, *others) if data.validation is not None]
        validation = Data.beside(*views) if views else None
        return replace(self, inputs=inputs, files=None, sources=None, validation=validation)

    def cached(self, label: str | None = None) -> "Data":
        """Computes lazy inputs now and keeps them: in memory, or in a temporary file if they are large.

        With a `label`, slow work shows a progress bar.
        """
        validation = None if self.validation is None else self.validation.cached(label)
        if label is None or isinstance(self.inputs, np.ndarray):
            return replace(self, inputs=self.stored(), validation=validation)
        inputs = allocate(self.inputs.shape, self.inputs.dtype)
        with progress_bar(label, len(self)) as bar:
            for start in range(0, len(self), _ROWS_PER_UPDATE):
                rows = np.arange(start, min(start + _ROWS_PER_UPDATE, len(self)))
                inputs[rows] = self.stored(rows)
                bar.update(len(rows))
        return replace(self, inputs=inputs, validation=validation)
