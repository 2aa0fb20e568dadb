"""What the tests and the docstrings' examples share."""

import doctest
import os

import jax
import jaxtyping
import numpy as np
import pytest

import scenejax as sj
from tests.shape_checks import shapes_checked

# The package imports its modules only when they are used, so this reaches all of them.
jaxtyping.install_import_hook("scenejax", f"{shapes_checked.__module__}.{shapes_checked.__name__}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ:
        # Compiling is most of the tests' time, so the workers share their programs.
        (shared := tmp_path_factory.getbasetemp().parent / "compiled").mkdir(exist_ok=True)
        (cache / "compiled").symlink_to(shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCENEJAX_CACHE", str(cache))
        sj.enable_compilation_cache()
        yield


@pytest.fixture(scope="session")
def example_names(private_cache):
    """The names that docs/api.md promises every example."""
    key = jax.random.key(0)
    train, val, test = (part.sample(64) for part in sj.data.split(sj.data.load("demo")))
    model = sj.fit(key, sj.chain(small=sj.Shrink(8), head=sj.ELM(hidden=64)), train, val)
    names = {"jax": jax, "jnp": jax.numpy, "np": np, "sj": sj, "key": key, "model": model}
    return names | {"train": train, "val": val, "test": test, "images": test.array()[:4]}


@pytest.fixture(autouse=True)
def names_in_examples(request):
    if isinstance(example := getattr(request.node, "dtest", None), doctest.DocTest):
        example.globs |= request.getfixturevalue("example_names")
        example.globs["folder"] = request.getfixturevalue("tmp_path")
