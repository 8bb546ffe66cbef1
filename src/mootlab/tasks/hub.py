"""Rows from the Hugging Face Hub, and files from the web, both through the cache of `datasets`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mootlab.errors import InputError, unknown
from mootlab.seeds import digest
from mootlab.tasks.files import Rows
from mootlab.variables import secret


@contextmanager
def _fetching(what: str) -> Iterator[Any]:
    import datasets

    # Each would call a host other than the Hub: one to count downloads, one for column types that the files hold.
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = datasets.config.USE_PARQUET_EXPORT = False
    try:
        yield datasets
    except InputError:
        raise
    except Exception as error:  # a dozen unrelated types, from the library, the Hub's client and Arrow
        cause, token = str(error).strip() or type(error).__name__, secret("HF_TOKEN")
        raise InputError(
            f"Cannot download {what} ({cause.replace(token, 'HF_TOKEN') if token else cause}). "
            "A local copy can stand in: name it with `path`, or its folder with MOOTLAB_DATA."
        ) from None


def hub_rows(
    repository: str, config: str | None, split: str, revision: str | None, name_labels: bool = False
) -> tuple[Rows, str]:
    """The rows of one split, and the commit that they come from. `name_labels` puts a class's name for its number."""
    with _fetching(f"the {split} split of {repository}") as datasets:
        # Only this split is fetched, since a training split can take gigabytes. That needs a cache of its own, which
        # also keeps the library from answering with another revision when it is offline.
        cache = Path(datasets.config.HF_DATASETS_CACHE, "mootlab", digest(repository, config, split, revision))
        builder = datasets.load_dataset_builder(
            repository, config, revision=revision, cache_dir=str(cache), token=secret("HF_TOKEN")
        )
        if files := builder.config.data_files:
            if split not in files:
                raise InputError(f"{repository}: {unknown('split', split, map(str, files))}")
            builder.config.data_files = datasets.data_files.DataFilesDict({split: files[split]})
        builder.download_and_prepare(verification_mode="no_checks")
        table = builder.as_dataset(split)
        labels = {name: kind.names for name, kind in table.features.items() if isinstance(kind, datasets.ClassLabel)}

    def rows() -> Rows:
        listed = (row for batch in table.data.to_batches() for row in batch.to_pylist())
        for number, row in enumerate(listed, 1):
            for name, names in labels.items() if name_labels else ():
                row[name] = names[row[name]] if row[name] in range(len(names)) else None  # -1 marks a hidden label
            yield f"{repository}, row {number}", row

    return rows(), Path(builder.cache_dir).name


def download(url: str) -> Path:
    """A file from the web, or from the Hub as hf://datasets/OWNER/NAME/FILE. Once fetched, it is there offline."""
    with _fetching(url) as datasets:
        if url.startswith("hf://datasets/"):  # `datasets` would ask the Hub again before it looks in its cache
            from huggingface_hub import hf_hub_download

            owner, name, file = url.removeprefix("hf://datasets/").split("/", 2)
            return Path(hf_hub_download(f"{owner}/{name}", file, repo_type="dataset", token=secret("HF_TOKEN")))
        settings = datasets.DownloadConfig(use_etag=False)
        return Path(datasets.DownloadManager(download_config=settings, record_checksums=False).download(url))
