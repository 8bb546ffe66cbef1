"""`papermill --engine ipc`, which talks to its kernel through files in a private folder.

Over TCP, two kernels that start together may take the same port, and each warns that it is not encrypted.
"""

from tempfile import TemporaryDirectory
from typing import Any

from papermill.engines import NBClientEngine
from traitlets.config import Config

# A kernel logs errors of its own when it is stopped. Those of a cell are in the notebook.
QUIET = ["--IPKernelApp.log_level=CRITICAL"]


class IpcEngine(NBClientEngine):
    @classmethod
    def execute_managed_notebook(cls, *arguments: Any, **options: Any) -> Any:
        with TemporaryDirectory() as folder:
            config = Config({"KernelManager": {"transport": "ipc", "ip": f"{folder}/kernel"}})
            return super().execute_managed_notebook(*arguments, config=config, extra_arguments=[*QUIET], **options)
