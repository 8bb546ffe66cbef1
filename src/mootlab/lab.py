"""`src/lab`, the workspace's own package. It is loaded wherever a study is read, and again after an edit."""

import pkgutil
import sys
import threading
import traceback
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, MootlabError, own_frames
from mootlab.home import workspace

PACKAGE = "lab"


def lab_folder() -> Path | None:
    top = workspace()
    return top / "src" / PACKAGE if top and (top / "src" / PACKAGE).is_dir() else None


def is_in_lab(module: str) -> bool:
    return module.partition(".")[0] == PACKAGE


class _Finder:
    """Makes `import lab` mean this workspace's package, whatever else of that name is installed."""

    def __init__(self) -> None:
        self.loaded: object = None  # the state of the files when the package was imported
        self.lock = threading.RLock()

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != PACKAGE or not (folder := lab_folder()):
            return None
        self.loaded = _state(folder)
        return PathFinder.find_spec(name, [str(folder.parent)])


_FINDER = _Finder()
sys.meta_path.insert(0, _FINDER)


def load_lab() -> None:
    """Import every module of the package, which registers its methods and other parts."""
    folder = lab_folder()
    with _FINDER.lock:
        _forget_if_edited()
        if not folder:
            return
        # Python would take the compiled copy of a file for current after an edit within the same second.
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            for module in pkgutil.walk_packages(import_module(PACKAGE).__path__, f"{PACKAGE}."):
                if not module.name.endswith(".__main__"):
                    import_module(module.name)
        except MootlabError:
            raise
        except Exception as error:
            said = "".join([*own_frames(error), *traceback.format_exception_only(error)]).rstrip()
            raise InputError(f"The package src/lab could not be loaded:\n{said}") from None
        finally:
            sys.dont_write_bytecode = before


def _state(folder: Path) -> object:
    files = (file for file in sorted(folder.rglob("*")) if "__pycache__" not in file.parts and file.is_file())
    return folder, [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files]


def _forget_if_edited(*_: object) -> None:
    if _FINDER.loaded == ((folder := lab_folder()) and _state(folder)):
        return
    from mootlab.options import Registry  # only now, or `import mootlab` would wait for pydantic

    for name in list(filter(is_in_lab, sys.modules)):
        del sys.modules[name]
    for registry in Registry.every:
        registry.withdraw(is_in_lab)
    invalidate_caches()
    _FINDER.loaded = None


if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
    shell.events.register("pre_run_cell", _forget_if_edited)  # so that a cell's own `import lab` gets the edit too
