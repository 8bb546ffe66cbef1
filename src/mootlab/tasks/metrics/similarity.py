"""How alike some texts are, by a sentence encoder, or by their words alone with `tfidf`."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from mootlab.errors import RunStopped

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
LEXICAL = "tfidf"

_worker = ThreadPoolExecutor(1)  # keeps the encoder off the event loop, and loads it once


def require_embedder(name: str) -> None:
    if name != LEXICAL and not find_spec("sentence_transformers"):
        raise ValueError(f"{name} needs `pip install sentence-transformers`; or set `embedder: {LEXICAL}`")


async def mean_similarity(texts: Sequence[str], embedder: str) -> float | None:
    """The mean cosine over all pairs; None where there is no pair."""
    if len(texts) < 2:
        return None
    pairs = await asyncio.wrap_future(_worker.submit(cosines, texts, embedder))
    return round(float(pairs[np.triu_indices(len(texts), 1)].mean()), 4)


def cosines(texts: Sequence[str], embedder: str) -> np.ndarray:
    if embedder == LEXICAL:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectors = TfidfVectorizer(token_pattern=r"\w+|\S").fit_transform(texts).toarray()
    else:
        vectors = _encoder(embedder).encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
    return vectors @ vectors.T


@cache
def _encoder(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        raise RunStopped(f"Cannot load the embedder {name}: {error}") from None
