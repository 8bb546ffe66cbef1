"""Ways of making models work together. Importing a module here registers its methods."""

import pkgutil
from importlib import import_module


def load_built_in() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        import_module(module.name)
