"""The one loop that plays every paradigm under every protocol."""

from mootlab.episode import Agent, Episode, Turn
from mootlab.methods.discussion.alterations import require_logprobs, vote_again
from mootlab.methods.discussion.challenges import challenge
from mootlab.methods.discussion.floor import Floor
from mootlab.methods.discussion.interventions import REGENERATIONS, advise, objects
from mootlab.methods.discussion.paradigms import Sweep
from mootlab.methods.discussion.settings import Discussion
from mootlab.methods.discussion.similarity import mean_similarity
from mootlab.methods.personas import Persona, seat
from mootlab.methods.protocols import PROTOCOLS, Consensus, Outcome, Poll, Voting
from mootlab.methods.registry import method


@method(roles=Discussion.roles)
async def discussion(ep: Episode, options: Discussion) -> Turn | None:
    """Agents in persona take turns on a shared draft, until a protocol decides."""
    require_logprobs(ep, options)
    floor = await convene(ep, options)
    if options.persona_diversity:
        descriptions = [persona["description"] for persona in ep.notes["personas"].values()]
        ep.notes["persona_diversity"] = await mean_similarity(descriptions, options.embedder)
    if options.challenge or "facts" in options.alterations:
        floor.facts = await options.look_up(ep)
    winner = (await discuss(floor)).close(ep)
    if options.challenge and winner:
        await challenge(floor, winner)
    return winner


async def convene(ep: Episode, options: Discussion) -> Floor:
    moderators: list[Agent] = [f"moderator_{number}" for number in range(options.moderators)]
    for moderator in moderators:
        seat(ep, moderator, Persona("Moderator", ep.render("discussion/moderator")))
    await options.cast(ep)
    return Floor(ep, options, [*moderators, *range(options.agents)])


async def discuss(floor: Floor) -> Outcome:
    options = floor.options
    for round in range(options.max_turns):
        await _judged_turn(floor, round)
        outcome = await _decide(floor, round)
        if outcome.decided and not options.skip_decisions:
            break
    floor.ep.notes |= {"turns": round + 1, "messages": len(floor.messages)}
    return outcome if outcome.winner else Outcome(floor.latest(), False)


async def _judged_turn(floor: Floor, round: int) -> None:
    options, before = floor.options, floor.latest()
    for left in reversed(range(1 + REGENERATIONS)):
        await _turn(floor, round)
        if not options.intervention or _ends(floor, round) or not await objects(floor, before, round):
            return
        if options.intervention == "policy":
            if round + 1 < options.max_turns:
                await advise(floor, round)
            return
        if left:
            floor.discard(round)


async def _turn(floor: Floor, round: int) -> None:
    options = floor.options
    everyone = set(range(len(floor.seats)))
    blind = (
        everyone
        if options.independent_drafts == "all" or (options.independent_drafts, round) == ("first", 0)
        else set()
    )
    for sweep in options.order.turn(len(floor.seats), options.debate_rounds):
        if await _sweep(floor, sweep, blind, round):
            return
        if options.independent_drafts == "first":
            blind = blind - set(sweep.audiences)


async def _sweep(floor: Floor, sweep: Sweep, blind: set[int], round: int) -> bool:
    """Returns whether consensus ended the discussion on the way."""
    seats, speakers = floor.seats, list(sweep.audiences)
    together = sweep.together or blind.issuperset(speakers)
    watched = isinstance(PROTOCOLS[floor.options.decision], Consensus) and floor.options.order.check == "message"
    heard = {}

    def listen(speaker: int) -> None:
        heard[speaker] = [] if speaker in blind else floor.heard_by(seats[speaker], round)

    async def speak(speaker: int) -> Turn:
        return await floor.speak(seats[speaker], sweep.act, heard[speaker], round)

    for speaker in speakers if together else ():
        listen(speaker)
    # Where any message may be the last, even those who speak together are asked one by one: no call is wasted.
    ready = await floor.ep.each(speakers, speak) if together and not watched else []
    for index, speaker in enumerate(speakers):
        if not together:
            listen(speaker)
        turn = ready[index] if ready else await speak(speaker)
        floor.add(turn, heard[speaker], [seats[listener] for listener in sorted(sweep.audiences[speaker])])
        if watched and _ends(floor, round):
            return True
    return False


def _consensus(floor: Floor, round: int) -> Turn | None:
    if not isinstance(protocol := PROTOCOLS[floor.options.decision], Consensus):
        return None
    best, support = floor.best_supported()
    return best if protocol.reached(support, floor.options.agents, round + 1) else None


def _ends(floor: Floor, round: int) -> bool:
    return not floor.options.skip_decisions and _consensus(floor, round) is not None


async def _decide(floor: Floor, round: int) -> Outcome:
    options, protocol = floor.options, PROTOCOLS[floor.options.decision]
    if isinstance(protocol, Consensus):
        agreed = _consensus(floor, round)
        return Outcome(agreed, agreed is not None)
    running = isinstance(protocol, Voting) and protocol.running
    if not running and round + 1 < min(options.vote_from, options.max_turns):
        return Outcome(None, False)
    held = [message.turn for message in floor.positions() if running or isinstance(message.turn.agent, int)]
    poll = Poll.on(floor.ep, protocol, held, options.agents, round)
    outcome = await poll.decide()
    await vote_again(floor, poll)
    return outcome
