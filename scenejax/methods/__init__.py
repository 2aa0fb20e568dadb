"""One folder for each method, with its network, its arithmetic and its stages."""

import importlib
import pkgutil


def register_all() -> None:
    """Importing a stage registers it, and a saved model may name any of them."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
