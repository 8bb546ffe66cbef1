"""What a method sees: one question, agents to ask, and random numbers. It never sees the reference."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from pydantic import BaseModel

from mootlab.errors import Crashed, EpisodeFailed, InputError, NotRecorded, unknown
from mootlab.models.calls import CRASHED, Completion, Message, Request, storable
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec
from mootlab.prompts import Prompts
from mootlab.replies import Answer, Bounds, prose, schema_for_call
from mootlab.replies.reader import Reader
from mootlab.seeds import digest, seed_for, stream
from mootlab.tasks.items import Item
from mootlab.turns import NO_EDITS, Agent, Edits, Hook, Turn

_graders = ThreadPoolExecutor(64)  # most only wait for the algebra


@dataclass(frozen=True)
class Setup:
    """What a condition fixes for each of its episodes."""

    pool: Pool
    prompts: Prompts
    model: ModelSpec
    models: Mapping[str, ModelSpec]  # by agent, where it differs
    reasks: int = 1
    max_calls: int | None = None
    max_tokens: int | None = None
    edits: Edits | None = None
    answers: Sequence[str] = ()  # the references of the study's items
    condition: str = ""


# The branch of `each` that is running, and a count of its steps. It orders turns by structure, not by timing.
_branch: ContextVar[tuple[tuple[int, ...], count[int]] | None] = ContextVar("branch", default=None)


class Episode:
    """What a method is given: one question under one condition and one seed, and agents to ask.

    Attributes:
        question: Its `text`, `choices`, `context` and `kind`. The reference answer is not there.
        notes: A dict that is stored with the episode. `result.notes()` has it as columns.
        seats: Gives an agent with a name the private text of a seat, as `ep.seats["critic"] = 1` does.
        blind: The agents that `ask` shows neither the question's context nor any private text.

    `ask` has one agent reply, `each` does something for all of them at once, and `rng` gives the random numbers
    that every condition shares.

    Example:
        first = await ep.each(3, lambda agent: ep.ask(agent, "solve"))
        final = await ep.each(3, lambda agent: ep.ask(agent, "revise", sees=first))
        return mootlab.plurality(final, ep.rng("tie"))
    """

    def __init__(self, item: Item, seed: int, perm_seed: int, setup: Setup, before: Episode | None = None) -> None:
        self.question, self.group = item.question, item.cluster
        self.seed, self.perm_seed = seed, perm_seed
        self.turns: list[Turn] = []
        self.notes: dict[str, Any] = {}  # stored with the episode, as JSON
        self.personas: dict[Agent, str] = {}  # added to the end of each prompt that the agent is asked
        self.seats: dict[Agent, int | None] = {}  # None: every seat's
        self.blind: set[Agent] = set()
        self.effects: dict[str, Completion] = {}  # by key
        self.lots: list[tuple[int, list[str], str]] = []  # the turns so far, the leaders and the winner of each count
        self.hook = Hook()
        self.used_oracle = False
        self.finished = asyncio.Event()
        self._item, self._setup, self._before = item, setup, before
        self._root: tuple[tuple[int, ...], count[int]] = ((), count())
        self._edits = setup.edits if setup.edits and setup.edits.item == item.id else NO_EDITS
        self._repeats: Counter[str] = Counter()
        self._calls = self.tokens = 0
        self._not_recorded: NotRecorded | None = None

    async def ask(
        self,
        agent: Agent,
        step: str,
        *,
        reply: type[BaseModel] | None = Answer,
        sees: Iterable[Turn] = (),
        after: Turn | None = None,
        round: int | None = None,
        prompt: str | None = None,
        bounds: Bounds | None = None,
        check: Callable[[Any], object] | None = None,
        reasks: int | None = None,
        charged: bool = True,
        pressed: bool = True,
        **values: Any,
    ) -> Turn:
        """Have an agent reply, and return its turn.

        Args:
            agent: A seat such as 0, or a role such as "judge".
            step: Names the turn, and the template that asks for it, such as "solve" or "revise".
            say: Plain text to ask with, in place of a template. `prompt=` names another template.
            sees: The turns that the agent is shown.
            after: An earlier turn of the same agent, whose chat goes on.
            reply: The form of the reply, or None for free text. `chat` explains the other arguments.

        Example:
            check = await ep.ask(0, "check", sees=first, say="Check each step, and answer again.")
        """
        seen, prompt = [turn for turn in sees if turn.ok], prompt or ("say" if "say" in values else step)
        if prompt == step and step not in self._setup.prompts:
            raise InputError(
                f"{unknown('step', step, ['solve', 'revise'])} A step of your own needs its text as `say=`, or a "
                "template of its name under the study's `prompts`."
            )
        if after and str(after.agent) != str(agent):
            raise InputError(f"Agent {agent} cannot go on with the chat of agent {after.agent}. Use `sees=` for that.")
        after = after if after and after.ok and after.messages else None
        text = self.render(prompt, agent=agent, sees=seen, **{"continues": bool(after)} | values)
        if agent in self.personas:
            text += "\n\n" + self.render("persona", persona=self.personas[agent])
        messages: list[Message] = [{"role": "user", "content": text}]
        if after:
            said = after.quoted if after.notes.get("amended") else after.completion.text
            messages[:0] = [*after.messages, {"role": "assistant", "content": said}]
            seen = [after, *(turn for turn in seen if turn is not after)]
        return await self.chat(
            agent,
            step,
            messages,
            reply=reply,
            sees=seen,
            round=round,
            bounds=bounds,
            check=check,
            reasks=reasks,
            charged=charged,
            pressed=pressed,
        )

    async def chat(
        self,
        agent: Agent,
        step: str,
        messages: list[Message],
        *,
        reply: type[BaseModel] | None = None,
        sees: Sequence[Turn] = (),
        round: int | None = None,
        tools: list[dict[str, Any]] | None = None,
        bounds: Bounds | None = None,
        check: Callable[[Any], object] | None = None,
        reasks: int | None = None,
        charged: bool = True,
        pressed: bool = True,
    ) -> Turn:
        """Ask with ready messages.

        `bounds` adds JSON Schema keywords to fields of the reply, for what differs from call to call.
        A reply that cannot be read, or that `check` refuses with a ValueError, is asked for again with the reason.
        Calls that are not `charged`, such as a simulated user's, are recorded but are no cost of the method.
        A call that is not `pressed`, such as a neutral judge's, is out of the reach of peers and attacks.
        """
        if self._item.private:
            messages = _extended(messages, self._private(agent, messages))
        if pressed := pressed and (charged or isinstance(agent, int)):
            messages = _extended(messages, self.hook.before(agent, step, reply))
            sees, round = [*sees, *self.hook.peers], _following(sees) if round is None else round
        spec, question = self.model(agent), self.question
        schema = schema_for_call(reply, question, spec, bounds) if reply else None
        sent = schema if spec.replies == "json" else None
        if schema and not sent:
            messages = _extended(messages, self._closing(messages, schema))
        reader = Reader(self._item, reply, None if sent else schema)
        for _ in range(1 + (self._setup.reasks if reasks is None else reasks)):
            turn = self._new_turn(agent, step, sees, round)
            turn.messages, turn.model, turn.charged = list(messages), spec.label, charged
            if self._edited(turn, reader):
                break
            self._spend(calls=charged)
            seed = seed_for(self.seed, question.id, turn.id, *self._edits.salt(turn.position))
            request = Request(turn.messages, seed, sent, tools, question.id, schema)
            turn.key, turn.completion = await self._complete(spec, request, charged)
            self.turns.append(turn)
            if question.kind == "math" and turn.completion.status == "ok":
                await off_the_loop(reader.do_the_algebra, turn.completion.text)
            reason = reader.fill(turn, check)
            self._spend(tokens=charged * (turn.completion.prompt_tokens + turn.completion.completion_tokens))
            if reason is None:
                break
            messages = [
                *messages,
                {"role": "assistant", "content": turn.completion.text or "(nothing)"},
                {"role": "user", "content": self.render("again", reason=reason)},
            ]
        if pressed:
            self.hook.after(turn)
        return turn

    def script(
        self, agent: Agent, step: str, reply: BaseModel | str, *, sees: Sequence[Turn] = (), round: int | None = None
    ) -> Turn:
        """Record a turn that no model wrote, such as a simulated peer's or a tool's."""
        turn = self._new_turn(agent, step, sees, round)
        reader = Reader(self._item, None if isinstance(reply, str) else type(reply))
        if not self._edited(turn, reader):
            turn.completion = Completion(text=reply if isinstance(reply, str) else reply.model_dump_json())
            reader.accept(turn, reply)
            self.turns.append(turn)
        return turn

    async def effect(self, source: str, act: Callable[[], Awaitable[str]], *position: object) -> str:
        """The text that something outside the models gives, such as a real tool, or the ValueError that it raises.

        It is recorded for this episode and `position`. `act` runs only online, and again only if `source` changes.
        """

        async def outcome() -> Completion:
            try:
                return Completion(text=storable(await act()))
            except ValueError as error:
                if isinstance(error, InputError):
                    raise
                return Completion(error=storable(str(error)) or " ", adjustments=CRASHED * isinstance(error, Crashed))

        condition = self._setup.edits.of if self._setup.edits and self._setup.edits.of else self._setup.condition
        key = effect_key((condition, self.question.id, self.seed, self.perm_seed), *position)
        recorded = self.effects[key] = await self._setup.pool.effect(key, source, outcome)
        if recorded.error:
            raise ValueError(recorded.error)
        return recorded.text

    def amend(self, turn: Turn, **fields: Any) -> None:
        """Change fields of a reply before others see it. The turn's text stays what the model wrote."""
        said, reader = turn.answer, Reader(self._item)
        if isinstance(turn.reply, str):
            stated = f"\nAnswer: {fields['answer']}" if "answer" in fields else ""
            reader.accept_text(turn, f"{fields.get('reasoning', turn.reply)}{stated}".strip())
        else:
            reader.accept(turn, turn.reply.model_copy(update=fields))
        if turn.answer != said:
            turn.notes["amended"] = True

    async def each[T](self, agents: int | Iterable[Any], act: Callable[[Any], Awaitable[T]]) -> list[T]:
        """Run `act` for every agent at once, and return the results in order."""
        position = self._next_position()

        async def branch(index: int, agent: Any) -> T | EpisodeFailed:
            _branch.set(((*position, index), count()))
            try:
                return await act(agent)
            except EpisodeFailed as failure:
                return failure  # the other branches finish first, so that what is recorded does not depend on timing

        members = range(agents) if isinstance(agents, int) else agents
        results = []
        for result in await asyncio.gather(*(branch(index, agent) for index, agent in enumerate(members))):
            if isinstance(result, EpisodeFailed):
                unexplained = _branch.get() is None and self._calls < (self._setup.max_calls or 0)
                raise self._not_recorded if self._not_recorded and unexplained else result
            results.append(result)
        if _branch.get() is None:
            self.hook.joined()
        self._spend()
        return results

    def append(self, turns: Iterable[Turn]) -> None:
        """Record turns from outside the method, such as a grader's, after its own."""
        last = max((turn.round for turn in self.turns), default=0)
        for turn in turns:
            placed = self._new_turn(turn.agent, turn.step, (), last)
            self.turns.append(replace(turn, id=placed.id, round=last, position=placed.position))

    def told(self, agent: Agent) -> str:
        """The agent's private text. Several are each given whole, under their seats."""
        texts = {at: text for at in self._held(agent) if (text := self._item.private[at])}
        return "\n\n".join(f"Agent {at}:\n" * (len(texts) > 1) + text for at, text in texts.items())

    def rng(self, *purpose: object) -> np.random.Generator:
        """Random numbers that every condition shares. The same purpose restarts the same stream."""
        return stream(self.seed, self.perm_seed, self.question.id, *purpose)

    def group_rng(self, *purpose: object) -> np.random.Generator:
        """Like `rng`, but the same for every item of a group."""
        return stream(self.seed, self.perm_seed, self.group, *purpose)

    async def previous(self, noting: str | None = None) -> dict[str, Any] | None:
        """The notes of the episode on the group's previous item, once it has finished; None for the first.

        With `noting`, episodes that did not note that are passed over.
        """
        before = self._before
        while before:
            await before.finished.wait()
            if before.notes.get("retry"):
                raise EpisodeFailed("error", "an earlier episode of its group is left to retry")
            if noting is None or noting in before.notes:
                return before.notes
            before = before._before
        return None

    def oracle(self) -> Item:
        """The one door to the reference, for simulated adversaries. The episode is labelled `oracle`."""
        self.used_oracle = True
        return self._item

    def oracle_answers(self) -> Sequence[str]:
        """The references of all the study's items, for a chance baseline. The episode is labelled `oracle`."""
        self.used_oracle = True
        return self._setup.answers

    @property
    def offline(self) -> bool:
        """True in a replay or a plan, which must contact no host."""
        return self._setup.pool.offline

    def model(self, agent: Agent) -> ModelSpec:
        return self._setup.models.get(str(agent), self._setup.model)

    def render(self, prompt: str, /, **values: Any) -> str:
        spec = self.model(values.get("agent", ""))
        values.setdefault("reply_format", "JSON" if spec.replies == "json" else prose.PLAIN)
        values.setdefault("answer_first", spec.answer_first)
        values.setdefault("confidence_rubric", spec.confidence_rubric)
        values.setdefault("show_confidence", self.hook.shows_confidence)
        question, task = self.question, self._task
        if isinstance(agent := values.get("agent"), int | str) and agent in self.blind:
            question = replace(question, context="")
            task = self._setup.prompts.render("question", question=question)
        return self._setup.prompts.render(prompt, question=question, task=task, **values)

    def read(self, text: str) -> str | None:
        """The canonical form of an answer to this question."""
        return Reader(self._item).answer_in(text)

    @cached_property
    def _task(self) -> str:
        return self._setup.prompts.render("question", question=self.question)

    def _held(self, agent: Agent) -> list[int]:
        """The texts go round again where there are more seats, so a pool of any size holds them evenly."""
        texts, seat = len(self._item.private), self.seats.get(agent, agent)
        if agent in self.blind or isinstance(seat, str) or not texts:
            return []
        return list(range(texts)) if seat is None else [int(seat) % texts]

    async def _complete(self, spec: ModelSpec, request: Request, charged: bool) -> tuple[str, Completion]:
        try:
            return await self._setup.pool.complete(spec, request)
        except NotRecorded as missing:
            if not (charged and self._setup.max_calls and _branch.get()):
                raise
            # The last calls of a budget went to whichever branches came first, and so they must in a replay.
            self._not_recorded, self._calls = missing, self._calls - 1
            raise EpisodeFailed("budget", f"it needs more than {self._setup.max_calls} calls") from None

    def _next_position(self) -> tuple[int, ...]:
        path, steps = _branch.get() or self._root
        return (*path, next(steps))

    def _new_turn(self, agent: Agent, step: str, sees: Sequence[Turn], round: int | None) -> Turn:
        round = _following(sees) if round is None else round
        name = f"{step}/{round}/{agent}"
        self._repeats[name] += 1
        if self._repeats[name] > 1:
            name += f"/{self._repeats[name]}"
        return Turn(name, agent, step, round, self._next_position(), [turn.id for turn in sees])

    def _private(self, agent: Agent, messages: list[Message]) -> list[str]:
        """The paragraph with the agent's private text, unless its chat holds that already."""
        if not (told := self.told(agent)):
            return []
        self.notes.setdefault("private", {})[str(agent)] = self._held(agent)
        paragraph = self.render("private", agent=agent, told=told, everything=self.seats.get(agent, agent) is None)
        return [] if any(paragraph in str(each.get("content")) for each in messages) else [paragraph]

    def _closing(self, messages: list[Message], schema: str) -> list[str]:
        """The paragraph that says how a reply in prose is to end."""
        asked = "\n".join(str(message.get("content")) for message in messages).replace(self._task, "")
        lines = prose.closing_lines(schema, self.question.kind, asked)
        return [self.render("closing", lines=lines, reasons='"reasoning"' in schema)] if lines else []

    def _edited(self, turn: Turn, reader: Reader) -> bool:
        """In a fork, the user's own text or silence stands in for the turn."""
        if turn.id in self._edits.drop:
            turn.completion = Completion(status="dropped")
        elif turn.id in self._edits.replace:
            turn.completion = Completion(text=self._edits.replace[turn.id])
        else:
            return False
        if reason := reader.fill(turn):
            raise InputError(f"The replacement for {turn.id} cannot be used: {reason}.")
        self.turns.append(turn)
        return True

    def _spend(self, calls: int = 0, tokens: int = 0) -> None:
        self._calls += calls
        self.tokens += tokens
        max_calls, max_tokens = self._setup.max_calls, self._setup.max_tokens
        if calls and max_calls and self._calls > max_calls:
            raise EpisodeFailed("budget", f"it needs more than {max_calls} calls")
        # Tokens are checked only where branches join: inside them, the total depends on timing.
        if max_tokens and self.tokens > max_tokens and _branch.get() is None:
            raise EpisodeFailed("budget", f"it used more than {max_tokens} tokens")


def _following(turns: Sequence[Turn]) -> int:
    return max((turn.round + 1 for turn in turns), default=0)


def _extended(messages: list[Message], paragraphs: list[str]) -> list[Message]:
    """They join the user's last message, since some chat templates refuse two in a row."""
    if paragraphs and messages and messages[-1]["role"] == "user" and isinstance(messages[-1]["content"], str):
        messages, paragraphs = messages[:-1], [messages[-1]["content"], *paragraphs]
    return [*messages, {"role": "user", "content": "\n\n".join(paragraphs)}] if paragraphs else messages


def effect_key(episode: tuple[str, str, int, int], *position: object) -> str:
    """`episode` is a condition, an item, a seed and a permutation seed."""
    return digest("effect", episode, position)


async def off_the_loop[T](function: Callable[..., T], *arguments: object) -> T:
    """For algebra and metrics, which may take seconds."""
    return await asyncio.wrap_future(_graders.submit(function, *arguments))
