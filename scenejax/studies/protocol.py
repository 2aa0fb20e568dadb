"""Which images a study uses, how it degrades them, and how it splits them."""

from dataclasses import dataclass

from scenejax.data import Data, degrade, load, split


@dataclass(frozen=True)
class Protocol:
    """The arguments of `sj.data.load`, `degrade` and `split`."""

    source: str = "demo"
    size: int | None = None
    scale: float = 1
    resplit: bool = False
    per_class: int | None = None
    test: float = 0.2
    validation: float = 0.2

    def prepare(self, seed: int) -> tuple[Data, Data, Data]:
        """Training, validation and test images."""
        data = degrade(load(self.source, self.size), self.scale)
        shares = {"test": self.test, "validation": self.validation}
        return split(data, seed, per_class=self.per_class, resplit=self.resplit, **shares)
