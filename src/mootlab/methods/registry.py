"""`@method` gives an async function of an episode a name that studies can use."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from pydantic import create_model

from mootlab.episode import Agent, Episode, Turn
from mootlab.errors import InputError
from mootlab.options import Options, Registry
from mootlab.tasks.items import Item, Question

Decision = Turn | str | None
Scorer = Callable[[Episode, Item, Any], Awaitable[float | None]]
Roles = Callable[[Any, Sequence[Question]], Iterable[Agent] | None]  # from options and questions; None: not known

# A condition's own keys, which a method's parameters cannot share.
RESERVED = {"method", "model", "models", "prompts", "reasks", "max_calls", "max_tokens", "edits"}


@dataclass(frozen=True)
class Method:
    function: Callable[..., Awaitable[Decision]]
    options: type[Options]
    takes_options: bool
    scorer: Scorer | None
    roles: Roles | None = None

    def __call__(self, ep: Episode, options: Options) -> Awaitable[Decision]:
        return self.function(ep, options) if self.takes_options else self.function(ep, **dict(options))


METHODS: Registry[Method] = Registry("method")


def method(
    function: Any = None, *, name: str | None = None, scorer: Scorer | None = None, roles: Roles | None = None
) -> Any:
    """Register a method. Its parameters, or the fields of its one `Options` parameter, are a condition's keys.

    `scorer(ep, item, options)` replaces grading against the reference, where an outcome is not an answer.
    `roles(options, questions)` names the agents that it may ask, so that a model for any other is refused.
    """
    if function is None:
        return partial(method, name=name, scorer=scorer, roles=roles)
    if not inspect.iscoroutinefunction(function):
        raise InputError(f"The method {function.__name__} must be defined with `async def`.")
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        given.name: (hints.get(given.name, Any), ... if given.default is given.empty else given.default)
        for given in list(inspect.signature(function).parameters.values())[1:]
    }
    kinds = [kind for kind, _ in fields.values()]
    takes_options = len(kinds) == 1 and inspect.isclass(kinds[0]) and issubclass(kinds[0], Options)
    options = kinds[0] if takes_options else create_model(function.__name__, __base__=Options, **fields)
    if taken := RESERVED & set(options.model_fields):
        raise InputError(f"The method {function.__name__} cannot have a parameter {min(taken)!r}: conditions use it.")
    METHODS[name or function.__name__] = Method(function, options, takes_options, scorer, roles)
    return function
