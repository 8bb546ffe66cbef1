"""`mootlab init`: a new workspace, copied from the one that Mootlab is developed in."""

import os
import shutil
import subprocess
from pathlib import Path

from mootlab.errors import InputError
from mootlab.workspace.dvcfile import switch

PARTS = [
    "notebooks/*.ipynb",
    "studies/*.yaml",
    "studies/paper/*.yaml",
    "studies/published/*.csv",
    "data/published/talk/*",
    "src/lab/*.py",
    "pipeline.yaml",
    "env*.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
]


def lay_out(folder: Path) -> None:
    # A wheel carries these files inside the package; a checkout has them at its top.
    packaged = Path(__file__).with_name("template")
    template = packaged if (packaged / "pipeline.yaml").exists() else Path(__file__).parents[3]
    targets = {file: folder / file.relative_to(template) for pattern in PARTS for file in template.glob(pattern)}
    targets[Path(__file__).with_name("README.md")] = folder / "README.md"
    if (folder / "README.md").exists():
        targets.popitem()
    if taken := [target for target in [*targets.values(), folder / "dvc.yaml"] if target.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Choose a new folder.")
    for file, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    os.chdir(folder)
    if shutil.which("git") and not any((parent / ".git").exists() for parent in (Path.cwd(), *Path.cwd().parents)):
        subprocess.run(["git", "init", "--quiet"], check=True)  # DVC works inside a Git repository
    switch("quick")
