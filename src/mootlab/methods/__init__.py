"""Ways of making models work together. Importing a module here registers its methods."""

import pkgutil
from importlib import import_module


def load_built_in() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
