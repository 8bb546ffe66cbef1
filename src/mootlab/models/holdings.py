"""What `mootlab journal` does: list a journal by model, forget a model, and take in replies from elsewhere."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from mootlab.errors import InputError, unknown
from mootlab.models.calls import EFFECT, Completion
from mootlab.models.identity import Known
from mootlab.models.journal import Journal

ID_LENGTH = 8
_GROUP = "coalesce(json_extract(value, '$.weights'), ''), json_extract(value, '$.served')"


@dataclass
class Holding:
    """The replies of one model, or the results of one of the user's functions."""

    name: str
    places: list[str] = field(default_factory=list)
    weights: str = ""  # the model's fingerprint
    replies: int = 0
    tokens: int = 0
    dates: list[float] = field(default_factory=list)  # the earliest and the latest are among them
    groups: list[tuple[str, str]] = field(default_factory=list)  # its rows, by their `weights` and `served`

    @property
    def id(self) -> str:
        return self.weights[:ID_LENGTH]


def holdings(journal: Journal) -> list[Holding]:
    """A reply of format 1 says only the name that it was served under. Where models share that, it is listed apart."""
    models = journal.models()
    found = {key: Holding(model.name, model.places, key) for key, model in models.items() if not model.forgotten}
    answering = defaultdict(list)
    for key, model in models.items():
        answering[model.served].append(key)
    tokens = "json_extract(value, '$.prompt_tokens') + json_extract(value, '$.completion_tokens')"
    created, status = "json_extract(value, '$.created')", "json_extract(value, '$.status')"
    totals = f"count(*), sum({tokens}), min({created}), max({created}), max({status} = ?)"
    for weights, served, replies, spent, *dates, effect in journal.execute(
        f"SELECT {_GROUP}, {totals} FROM replies GROUP BY 1, 2", EFFECT
    ):
        key = weights or (answering[served][0] if len(answering[served]) == 1 and not effect else "")
        name = (served.partition("@")[0] or "tools") if effect else f"the models that answered as {served}"
        holding = found[key] if key in found else found.setdefault(name, Holding(name))
        holding.replies, holding.tokens = holding.replies + replies, holding.tokens + spent
        holding.dates += filter(None, dates)
        holding.groups.append((weights, served))
    return list(found.values())


def forget(journal: Journal, which: str) -> Holding:
    """Delete a model's replies, given its name, id or URL. No run online reuses them from a run's folder either."""
    held = holdings(journal)
    matching = [each for each in held if which in (each.name, each.id)]
    matching = matching or [each for each in held if which.rstrip("/") in each.places]
    if not matching:
        raise InputError(f"Nothing was deleted from {journal.path}: {unknown('model', which, {h.name for h in held})}")
    if len(matching) > 1:
        listed = "; ".join(f"{each.id} is {each.name} at {', '.join(each.places)}" for each in matching)
        raise InputError(f"{which} could be several models, so nothing was deleted. Give an id: {listed}.")
    (holding,) = matching
    with journal.transaction():
        for table in ("replies", "refusals"):
            journal.execute(f"DELETE FROM {table} WHERE json_extract(value, '$.weights') = ?", holding.weights or None)
            for group in holding.groups:
                journal.execute(f"DELETE FROM {table} WHERE ({_GROUP}) = (?, ?)", *group)
        if model := journal.models().get(holding.weights):
            journal.put("served", holding.weights, vars(replace(model, forgotten=True)))
            for address in model.addresses:
                if journal.identity(address) == model.identity:
                    journal.execute("DELETE FROM identities WHERE key = ?", address)
    return holding


def merge(journal: Journal, models: dict[str, Known], replies: Iterable[tuple[str, Completion]]) -> int:
    """Take in the replies of these models. Returns how many were new; those that the journal has stand."""
    own = journal.models()
    models = {key: model for key, model in models.items() if not model.forgotten}
    for key, model in models.items():
        by_name_alone = (model.identity or {}).keys() & {"name", "server", "revision"} == {"name"}
        if by_name_alone and key in own and own[key].places and not set(own[key].places) & set(model.places):
            raise InputError(
                f"Replies of format 1 from {model.name} at {model.places[0]} cannot be kept apart from those at "
                f"{own[key].places[0]}, so nothing was merged. If the weights are the same, first run "
                f"`mootlab journal moved {own[key].places[0]} {model.places[0]}`."
            )
    new = journal.restore(replies)
    for key, model in models.items():
        if model.identity:
            journal.save_model(model, latest=False)
        else:
            journal.put("served", key, vars(model), replace=False)
    return new


def moved(journal: Journal, old: str, new: str) -> list[Known]:
    """Declare that the server at `new` has the weights that were at `old`. Returns the models concerned."""
    models = [model for model in journal.models().values() if old in model.places and not model.forgotten]
    if not models:
        places = {place for model in journal.models().values() for place in model.places}
        raise InputError(f"{journal.path} is unchanged: {unknown('server', old, places)}")
    for model in models:
        there = (address.partition(" ") for address in model.addresses)
        addresses = [new + space + rest for where, space, rest in there if old in where.split(",")]
        journal.save_model(replace(model, addresses=addresses))
    return models
