"""Rows from the Hugging Face Hub, and files from the web, both through the cache of `datasets`."""

from pathlib import Path

from mootlab.errors import InputError
from mootlab.tasks.files import Rows

OFFLINE = "On a machine that cannot reach it, give a local copy with `path` or MOOTLAB_DATA."


def hub_rows(repository: str, config: str | None, split: str, revision: str | None) -> tuple[Rows, str]:
    """The rows of one split, and the commit that they come from."""
    import datasets

    try:
        builder = datasets.load_dataset_builder(repository, config, revision=revision)
        builder.download_and_prepare()
        table = builder.as_dataset(split)
    # The library raises a dozen unrelated types, from itself, the Hub's client and Arrow.
    except Exception as error:
        raise InputError(f"Cannot load {repository} from the Hugging Face Hub: {error} {OFFLINE}") from None
    rows = (row for batch in table.data.to_batches() for row in batch.to_pylist())
    return ((f"{repository}, row {number}", row) for number, row in enumerate(rows, 1)), Path(builder.cache_dir).name


def download(url: str) -> Path:
    import datasets

    try:
        return Path(datasets.DownloadManager().download(url))
    except Exception as error:
        raise InputError(f"Cannot download {url}: {error} {OFFLINE}") from None
