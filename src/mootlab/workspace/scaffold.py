"""`mootlab init`: a new workspace, copied from the one that Mootlab is developed in."""

import os
import shutil
import subprocess
from pathlib import Path

from mootlab.errors import InputError
from mootlab.workspace.dvcfile import switch

PARTS = [
    "notebooks",
    "studies",
    "pipeline.yaml",
    "env.yaml",
    "env.*.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
]


def lay_out(folder: Path) -> None:
    # A wheel carries these files inside the package; a checkout has them at its top.
    packaged = Path(__file__).with_name("template")
    template = packaged if (packaged / "pipeline.yaml").exists() else Path(__file__).parents[3]
    sources = [source for pattern in PARTS for source in template.glob(pattern)]
    files = [
        file for source in sources for file in ([source] if source.is_file() else source.glob("*.*")) if file.is_file()
    ]
    targets = {file: folder / file.relative_to(template) for file in files}
    if taken := [target for target in targets.values() if target.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Choose a new folder.")
    for file, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    os.chdir(folder)
    if shutil.which("git") and not any((parent / ".git").exists() for parent in (Path.cwd(), *Path.cwd().parents)):
        subprocess.run(["git", "init", "--quiet"], check=True)  # DVC works inside a Git repository
    switch("quick")
