"""Opening a model of format 1. One setting had another name, and some kernels were transformed."""

from typing import Any

import numpy as np
from jaxtyping import PyTree

from scenejax.methods.pretrained.trunks.winograd import kernel_of
from scenejax.stages.registry import with_current_names


def upgraded_description(description: dict[str, Any]) -> dict[str, Any]:
    renamed = {key: with_current_names(description[key]) for key in ("pipeline", "info")}
    return description | renamed | {"task": "class"}


def upgraded_state(state: PyTree) -> PyTree:
    """Winograd tiles become plain kernels again, and a backbone loses the digest of its file."""
    if isinstance(state, list | tuple):
        return type(state)(map(upgraded_state, state))
    if not isinstance(state, dict):
        return state
    if state.keys() == {"blocks", "digest"}:
        state = {"blocks": state["blocks"]}
    if state.keys() - {"bias"} == {"tiles"} and np.shape(state["tiles"])[:1] == (16,):
        kernel = kernel_of(state["tiles"]).astype(np.float16)
        return {name: value for name, value in state.items() if name != "tiles"} | {"wide_kernel": kernel}
    return {name: upgraded_state(value) for name, value in state.items()}
