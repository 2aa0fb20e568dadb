"""Which images a study uses, how it degrades them, and how it splits them."""

from dataclasses import dataclass

from scenejax.data import Data, degrade, load, split
from scenejax.data.labels.class_list import ClassesLike


@dataclass(frozen=True)
class Protocol:
    """The arguments of `sj.data.load`, `degrade` and `split`."""

    source: str = "demo"
    size: int | None = None
    scale: float = 1
    resplit: bool = False
    per_class: int | None = None
    spare: int | None = None
    test: float = 0.2
    validation: float = 0.2
    test_source: str | None = None
    skip_unreadable: bool = False
    bands: str | tuple[int, ...] | None = None

    def load(self, classes: ClassesLike | None = None, unlabelled: str | None = None) -> Data:
        images = load(
            self.source,
            self.size,
            test=self.test_source,
            skip_unreadable=self.skip_unreadable,
            bands=self.bands,
            classes=classes,
            unlabelled=unlabelled,
        )
        return degrade(images, self.scale)

    def split(self, data: Data, seed: int) -> tuple[Data, Data, Data]:
        """Training, validation and test images."""
        shares = {"test": self.test, "validation": self.validation}
        return split(data, seed, per_class=self.per_class, spare=self.spare, resplit=self.resplit, **shares)
