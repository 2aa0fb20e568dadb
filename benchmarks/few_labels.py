"""How long a refit and the next suggestions take, once the features are there. The features are generated.

python -m benchmarks.few_labels 5000
"""

import resource
import sys
from dataclasses import replace
from functools import partial

import jax
import numpy as np

import scenejax as sj
from benchmarks.measure import timed
from scenejax.methods.few_labels.stage import FewLabelELM
from scenejax.runtime.batching import allocate

# As many as the default pipeline gives.
FEATURES, CLASSES = 2304, 30


def pool(count: int) -> tuple[sj.Data, np.ndarray]:
    random = np.random.default_rng(0)
    centres, truth = random.standard_normal((CLASSES, FEATURES), np.float32), np.arange(count) % CLASSES
    values = allocate((count, FEATURES), np.dtype(np.float32))
    for rows in np.array_split(np.arange(count), max(count // 1000, 1)):
        values[rows] = 0.3 * centres[truth[rows]] + random.standard_normal((len(rows), FEATURES), np.float32)
    return sj.Data.unlabelled(values, tuple(f"class {number}" for number in range(CLASSES))), truth


def main(count: int) -> None:
    sj.enable_compilation_cache()
    (data, truth), key, head = pool(count), jax.random.key(0), FewLabelELM(names=True)
    known = np.arange(2 * CLASSES)
    for name in ("first, with compilation", "second", "third", "fourth"):
        data = replace(data, labels=np.where(np.isin(np.arange(count), known), truth, -1))
        refit = timed(partial(head.fit, key, data))
        asked = timed(partial(sj.suggest, key, data, CLASSES, pipeline=head))
        known = np.concatenate([known, asked.result.rows])
        print(f"{name}: refit {refit.seconds:.2f} s, suggestions {asked.seconds:.2f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")


if __name__ == "__main__":
    main(int(sys.argv[1]))
