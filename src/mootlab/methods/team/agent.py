"""An agent at work: given a message, it calls tools and messages its specialists until it has an answer."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.methods.team.dialogue import Call, Dialogue
from mootlab.methods.team.settings import FUNCTIONS, Teamwork
from mootlab.methods.team.shapes import record
from mootlab.methods.team.tools import as_text, called, checked, simulated
from mootlab.seeds import code_digest
from mootlab.tasks.teams import Action, Event, Team
from mootlab.turns import Turn

_BLOCK = re.compile(r"(?<!`)(`{3,}+).+?\1", re.S)
_CITATION = re.compile(r"<payload[ _]?(\d{1,9})\s*/?>")


class Payloads:
    """The blocks that have reached one agent, numbered from 1. It cites one, and pays nothing to write it again."""

    def __init__(self) -> None:
        self._blocks: dict[str, int] = {}

    def marked(self, text: str, mark: Callable[..., str]) -> str:
        def numbered(found: re.Match[str]) -> str:
            return mark(number=self._blocks.setdefault(found[0], len(self._blocks) + 1), block=found[0])

        return _BLOCK.sub(numbered, text)

    def expanded(self, text: str) -> str:
        blocks = {number: block for block, number in self._blocks.items()}

        def cited(found: re.Match[str]) -> str:
            if int(found[1]) not in blocks:
                raise ValueError(f"there is no payload {found[1]}; the highest is {len(blocks)}")
            return blocks[int(found[1])]

        return _CITATION.sub(cited, text) if blocks else text


SEND = "send_message"
Log = list[Event]


class Worker:
    """An agent as reached through one chain of leaders, with that chain's memory.

    It cannot message its own leaders, only answer them, so a team with a cycle still ends. One that is reached by
    two chains has two memories, so that nothing depends on which chain comes first.
    """

    def __init__(self, ep: Episode, team: Team, options: Teamwork, leaders: tuple[str, ...], name: str) -> None:
        self.name = name
        self.failure: str | None = None  # why the latest message got no answer
        self.links = [link for link in team.members[name].reachable_agents if link.agent_id not in (*leaders, name)]
        self._ep, self._team, self._options, self._leaders = ep, team, options, leaders
        self._step = " for ".join(["work", *reversed(leaders[1:])]) if leaders else "lead"
        self._specialists: dict[str, Worker] = {}
        self._payloads = Payloads()
        self._unseen: list[Turn] = []
        self._tools = dict(team.tools[name])
        if self.links:
            recipient = {"type": "string", "enum": [link.agent_id for link in self.links]}
            form = record(recipient=recipient, content={"type": "string"})
            self._tools[SEND] = Action(name=SEND, description=ep.render("team/send_message"), input_schema=form)
        instruct = partial(
            ep.render, "team/agent", agent=team.members[name], links=self.links, tools=self._tools, json=as_text
        )
        self._dialogue = Dialogue(ep, name, self._tools, options, instruct)

    def specialist(self, name: str) -> Worker:
        if name not in self._specialists:
            self._specialists[name] = Worker(self._ep, self._team, self._options, (*self._leaders, self.name), name)
        return self._specialists[name]

    def hear(self, message: Event, cause: Turn) -> None:
        self._dialogue.history.append(self._read(message, cause))

    async def answer(self, message: Event, cause: Turn, log: Log) -> tuple[Event, Turn] | None:
        """Work on a message, adding to `log` all that happens. None if no answer came; `failure` says why."""
        self.hear(message, cause)
        for left in reversed(range(self._options.max_steps)):
            turn, taken = await self._dialogue.ask(self._step, self._unseen, not left, self._payloads.expanded)
            if not turn.ok or (taken.calls and not left):
                self.failure = "step_limit" if turn.ok else turn.status
                break
            self._unseen = [turn]
            results = await self._act(taken.calls, turn, log)
            self._dialogue.history.append((turn, taken, results))
            if not taken.calls:
                log.append(Event("message", self.name, message.source, self._payloads.expanded(taken.reply), turn.id))
                return log[-1], turn
        return None

    def _read(self, message: Event, cause: Turn) -> str:
        self._unseen.append(cause)
        content = message.content
        if self._options.payload_referencing and self.links:
            content = self._payloads.marked(content, partial(self._ep.render, "team/payload"))
        return self._ep.render("team/message", message=message, content=content, agent=self.name)

    async def _act(self, calls: list[Call], turn: Turn, log: Log) -> list[str]:
        """Tools run in order, since one may change what the next returns. Then messages go out together."""
        results: dict[int, str] = {}
        outbox: dict[str, dict[int, Event]] = defaultdict(dict)
        for index, call in enumerate(calls):
            try:
                if index >= self._options.max_parallel:
                    raise ValueError(f"at most {self._options.max_parallel} calls can be made in one step")
                arguments = {
                    name: self._payloads.expanded(value) if isinstance(value, str) else value
                    for name, value in checked(call, self._tools).items()
                }
                if call.name == SEND:
                    recipient, content = arguments["recipient"], arguments["content"]
                    outbox[recipient][index] = Event("message", self.name, recipient, content, turn.id)
                    continue
                log += await self._use(call.name, arguments, turn, log)
            except ValueError as reason:
                if isinstance(reason, InputError):
                    raise
                log += [
                    Event("call", self.name, call.name, as_text(call.arguments), turn.id, failed=True),
                    Event("result", self.name, call.name, as_text(f"Error: {reason}"), failed=True),
                ]
            results[index] = log[-1].content
        if outbox:
            turn.notes["sent"] = sum(map(len, outbox.values()))
            results |= await self._send(outbox, turn, log)
        return [results[index] for index in range(len(calls))]

    async def _use(self, name: str, arguments: dict[str, Any], cause: Turn, log: Log) -> Log:
        call = Event("call", self.name, name, as_text(arguments), cause.id)
        step = f"tool of {' for '.join([self.name, *reversed(self._leaders[1:])])}"
        if bound := self._options.bind.get(name):
            run = partial(called, FUNCTIONS[bound], arguments, self._options.tool_timeout)
            # The same arguments may give another result later, so a result belongs to its place in the conversation.
            place = (cause.id, cause.key, cause.completion.text, cause.notes.get("tool_calls"))
            earlier = sum(event.kind == "call" and event.turn == cause.id for event in log)
            text = await self._ep.effect(f"{bound}@{code_digest(FUNCTIONS[bound])}", run, name, *place, earlier)
            turn = self._ep.script("tools", step, text, sees=[cause])
        else:
            turn, text = await simulated(self._ep, step, self._tools[name], call, log, cause)
        self._unseen.append(turn)
        return [call, Event("result", self.name, name, text, turn.id)]

    async def _send(self, outbox: dict[str, dict[int, Event]], turn: Turn, log: Log) -> dict[int, str]:
        """Each recipient works on a copy of the log, and the copies are joined in order, whoever ends first."""
        start = len(log)
        branches = {recipient: list(log) for recipient in outbox}
        answers: dict[int, tuple[Event, Turn] | str] = {}

        async def deliver(recipient: str) -> None:
            worker = self.specialist(recipient)
            for index, message in outbox[recipient].items():
                branches[recipient].append(message)
                answer = await worker.answer(message, turn, branches[recipient])
                answers[index] = answer or f"Error: {recipient} gave no answer ({worker.failure})"

        try:
            await self._ep.each(outbox, deliver)
        finally:
            log += [event for branch in branches.values() for event in branch[start:]]
        return {i: answer if isinstance(answer, str) else self._read(*answer) for i, answer in sorted(answers.items())}
