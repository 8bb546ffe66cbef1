"""What can be named, and what was loaded."""

from collections.abc import Iterable, Sequence

from mootlab.tasks.catalogue import CATALOGUE
from mootlab.tasks.data import SOURCES
from mootlab.tasks.items import Item


def listing() -> list[dict[str, str]]:
    """A row for each name that a study's `data` can give."""
    rows = [{"name": "starter", "about": "Easy model-written questions, shipped with Mootlab"}]
    for name, entry in CATALOGUE.items():
        facts = {key: getattr(entry, key) for key in ("about", "kind", "split", "source", "licence", "credit", "copy")}
        rows.append({"name": name, **facts, "metric": entry.metric or ""})
    for name, source in SOURCES.items():
        described = getattr(source, "func", source).__doc__ or "Builds its own items"  # `func` is inside a partial
        rows.append({"name": name, "about": described.strip().splitlines()[0].removesuffix(".")})
    return rows


def overview(items: Sequence[Item]) -> dict[str, int | str]:
    """Counts, and where the items came from. A source that builds its own items has no revision."""

    def distinct(values: Iterable[object]) -> str:
        return ", ".join(dict.fromkeys(str(value) for value in values if value))

    return {
        "items": len(items),
        "with references": sum(bool(item.references) for item in items),
        "kind": distinct(item.question.kind for item in items),
        "metric": distinct(item.metadata.get("metric") for item in items),
        "source": distinct(item.metadata.get("data_source", "built") for item in items),
        "revision": distinct(item.metadata.get("data_revision") for item in items),
    }
