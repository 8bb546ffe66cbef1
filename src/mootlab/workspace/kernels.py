"""`papermill --engine encrypted`. By default a kernel talks in plain text, and warns of that at every start."""

from typing import Any

from papermill.engines import NBClientEngine
from traitlets.config import Config


class Encrypted(NBClientEngine):
    @classmethod
    def execute_managed_notebook(cls, *arguments: Any, **options: Any) -> Any:
        config = Config({"KernelManager": {"transport_encryption": "auto"}})
        return super().execute_managed_notebook(*arguments, config=config, **options)
