"""How a player chooses its move."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

from pydantic import Field, create_model

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.methods.collective.players import Attempt, Player
from mootlab.options import Registry
from mootlab.replies import Reply
from mootlab.tasks.crafting import Crafting
from mootlab.tasks.environment import Move
from mootlab.turns import Turn

MAX_DRAWS = 1000  # in search of an untried move
MAX_LISTED = 250  # servers limit the size of a schema, so longer lists of choices are only checked afterwards


class Choice(NamedTuple):
    move: Move | None  # None loses the step
    turn: Turn | None = None


POLICIES: Registry[Callable[[Episode, Player, Sequence[Player]], Awaitable[Choice]]] = Registry("policy")


@POLICIES.register("llm")
async def ask_model(ep: Episode, player: Player, neighbours: Sequence[Player]) -> Choice:
    """One prompt with no chat history. An illegal move is refused with the reason, as often as `reasks` allows."""
    game, rules = player.game, player.rules

    def move_in(reply: Any) -> Move:
        move = game.read(getattr(reply, part) for part in game.parts)
        if rules.forbid_repeats and player.tried(move):
            raise ValueError(f"you have already tried {' + '.join(move)}")
        return move

    def latest(attempts: Iterable[Attempt]) -> list[Attempt]:
        return _distinct(attempts)[-rules.memory :]

    shown = {
        "successes": latest(player.successes.values()),
        "failures": latest(player.failures.values()),
        "their_successes": latest(attempt for other in neighbours for attempt in other.successes.values()),
        "their_failures": _distinct(attempt for other in neighbours for attempt in latest(other.failures.values())),
    }
    choices = tuple(game.choices())
    values: dict[str, Any] = {"game": game, "rules": rules, "steps_left": rules.steps - len(player.moves), **shown}
    turn = await ep.ask(
        player.seat,
        "move",
        prompt=game.prompt,
        reply=_reply(game.parts, choices if len(choices) <= MAX_LISTED else ()),
        sees=[attempt.turn for attempts in shown.values() for attempt in attempts if attempt.turn],
        round=player.step,
        check=move_in,
        **values,
    )
    if turn.ok:
        with suppress(ValueError):  # a fork may have put another reply in its place
            return Choice(move_in(turn.reply), turn)
    return Choice(None)


@POLICIES.register("random")
async def draw(ep: Episode, player: Player, neighbours: Sequence[Player]) -> Choice:
    for _ in range(MAX_DRAWS):
        move = player.game.sample(player.rng)
        if not (player.rules.forbid_repeats and player.tried(move)):
            return Choice(move)
    return Choice(None)


async def empower(ep: Episode, player: Player, neighbours: Sequence[Player], new_only: bool = False) -> Choice:
    """Knows the recipes, and plays the untried pair whose product is an ingredient of most items."""
    if not isinstance(player.game, Crafting):
        raise InputError("An empowerment agent needs recipes, so it can only play the crafting game.")
    owned = set(player.game.inventory)
    for a, b, made in player.game.book.by_empowerment:
        if a in owned and b in owned and (a, b) not in player.successes and not (new_only and made in owned):
            return Choice((a, b))
    return await draw(ep, player, neighbours)


POLICIES.update(empowerment=empower, empowerment_new=partial(empower, new_only=True))


def imitate(ep: Episode, player: Player, neighbours: Sequence[Player]) -> Move | None:
    """By chance, an untried move that gave a neighbour something that the player lacks."""
    owned, usable = set(player.game.inventory), set(player.game.choices())
    gainful = {other.found[item].move for other in neighbours for item in other.found.keys() - owned}
    moves = sorted(move for move in gainful if usable.issuperset(move) and not player.tried(move))
    if not moves:
        return None
    rng = ep.rng("imitation", player.seat, player.step)
    return moves[rng.integers(len(moves))] if rng.random() < player.rules.imitation else None


def _distinct(attempts: Iterable[Attempt]) -> list[Attempt]:
    """In the order of play, and each move only the first time."""
    first: dict[Move, Attempt] = {}
    for attempt in sorted(attempts):
        first.setdefault(attempt.move, attempt)
    return list(first.values())


@lru_cache(maxsize=1024)
def _reply(parts: tuple[str, ...], choices: tuple[str, ...]) -> type[Reply]:
    word = (str, Field(json_schema_extra={"enum": list(choices)} if choices else None))
    fields: dict[str, Any] = {"reasoning": (str, ""), **dict.fromkeys(parts, word)}
    return create_model("Move", __base__=Reply, **fields)
