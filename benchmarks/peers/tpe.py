"""Our spaces, as Optuna takes them."""

from typing import Any

import scenejax as sj


def suggested(trial: Any, space: sj.Space) -> dict[str, Any]:
    def value(name: str, dimension: Any) -> Any:
        if isinstance(dimension, sj.Int):
            return trial.suggest_int(name, dimension.low, dimension.high, step=dimension.step)
        return trial.suggest_float(name, dimension.low, dimension.high, log=isinstance(dimension, sj.LogReal))

    return {name: value(name, dimension) for name, dimension in space.dimensions}
