"""The two public sets whose rows are spread over a pair of files."""

from collections.abc import Sequence
from pathlib import Path

from mootlab.errors import InputError
from mootlab.tasks.files import Rows, read_rows
from mootlab.tasks.hub import download

DATAVERSE = "https://dataverse.harvard.edu/api"


def multi_news_files(split: str) -> list[str]:
    name = "val" if split == "validation" else split
    return [f"hf://datasets/alexfabbri/multi_news/data/{name}.{side}" for side in ("src.cleaned", "tgt")]


def multi_news_rows(files: Sequence[Path]) -> Rows:
    documents, summaries = (file.read_bytes().decode().removesuffix("\n").split("\n") for file in files)
    for number, (document, summary) in enumerate(zip(documents, summaries, strict=True), 1):
        yield f"Multi-News, line {number}", {"document": document, "summary": summary}


def btvote_files(split: str) -> list[str]:
    """The second version's Stata files, of the roll calls and then of the members' votes."""
    urls = []
    for record in ("AHBBXY", "24U1FR"):
        listing = download(f"{DATAVERSE}/datasets/:persistentId/?persistentId=doi:10.7910/DVN/{record}")
        _, about = next(read_rows(listing, name="listing.json"))
        files = [each["dataFile"] for each in about["data"]["latestVersion"]["files"]]
        tables = [file for file in files if "V2" in file["filename"] and file["filename"].endswith((".dta", ".tab"))]
        if not tables:
            raise InputError(f"doi:10.7910/DVN/{record} no longer lists a table of version 2.")
        urls.append(f"{DATAVERSE}/access/datafile/{tables[0]['id']}?format=original")
    return urls


def btvote_rows(files: Sequence[Path]) -> Rows:
    import pandas as pd

    calls = pd.read_stata(files[0], columns=["vote_id", "vote_title"], convert_categoricals=False)
    votes = pd.read_stata(files[1], columns=["vote_id", "vote_beh"], convert_categoricals=False)
    counts = pd.crosstab(votes.vote_id, votes.vote_beh).reindex(columns=[1, 2, 3], fill_value=0)
    joined = calls.join(counts.set_axis(["yes", "no", "abstain"], axis=1), on="vote_id", how="inner")
    for row in joined.to_dict("records"):
        yield f"BTVote, vote {row['vote_id']}", row
