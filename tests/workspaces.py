import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def sh(command, cwd=None, fails=False):
    """The output of a shell command, run with this environment's programs."""
    paths = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT / "tests")])),
    }
    done = subprocess.run(command, shell=True, cwd=cwd, env=os.environ | paths, text=True, check=False,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)  # fmt: skip
    assert bool(done.returncode) == fails, done.stdout[-4000:]
    return done.stdout


def make_workspace(endpoint, **env):
    """Lay out a workspace that uses the endpoint, and enter it."""
    sh("mootlab init work")
    os.chdir("work")
    Path("env.yaml").write_text(Path("env.yaml").read_text() + yaml.safe_dump({"base_url": endpoint.url, **env}))


def built():
    """The tasks that `ploomber build` ran."""
    return set(re.findall(r"^(\w+) +True ", sh("ploomber build"), re.M))


def status():
    from ploomber.spec import DAGSpec

    for name, task in DAGSpec("pipeline.yaml").to_dag().render(show_progress=False).items():
        print(name, "is", "current" if task.exec_status.name == "Skipped" else "outdated")
