"""Every part on every debate: it does there what it says, or is refused with the reason."""

import json
import re
from pathlib import Path

import grimp
import networkx as nx
import pytest

import mootlab
from mootlab.errors import InputError
from mootlab.methods import load_built_in
from mootlab.methods.panel import DECISIONS
from mootlab.methods.registry import METHODS
from mootlab.methods.topologies import TOPOLOGIES

DEBATES = {
    "debate": {"method": "debate", "agents": 3, "rounds": 2},
    "pear": {"method": "pear", "agents": 3, "rounds": 2},
    "discussion": {"method": "discussion", "personas": "nopersona", "max_turns": 3, "decision": "vote"},
    "mad": {"method": "mad", "protocol": "none"},
}
PANELS = DEBATES | {"cot_sc": {"method": "cot_sc", "agents": 3}}
ANY = PANELS | {"own": {"method": "relay"}}
ALWAYS_SKIP = {"weights": {}, "centres": {}, "intercept": 0, "threshold": 1}
load_built_in()
BUILT_IN = list(DECISIONS)


async def relay(ep, agents: int = 3):
    first = await ep.each(agents, lambda i: ep.ask(i, "solve"))
    final = await ep.each(agents, lambda i: ep.ask(i, "revise", sees=first))
    return mootlab.plurality(final, ep.rng("tie"))


async def edited(ep):
    draft = await ep.ask("writer", "solve")
    note = await ep.ask("critic", "criticise", say="Find a flaw.", sees=[draft], reply=None)
    return await ep.ask("writer", "revise", sees=[draft, note])


async def in_prose(ep):
    return (await ep.ask("writer", "write", say="Answer.", reply=None)).reply


@pytest.fixture(autouse=True)
def _own_methods(monkeypatch):
    for function in (relay, edited, in_prose):
        monkeypatch.setitem(METHODS, function.__name__, None)
        mootlab.method(function)


def gold(call):
    return int(re.search(r"What is (\d+) \+ 7", call.prompt)[1]) + 7


def honest(call, **fields):
    """Right whatever it is told, and it votes for the right answer."""
    shown = [int(answer) for answer in re.findall(r"Solution \d+: (-?\d+)", call.prompt)]
    best = shown.index(gold(call)) if gold(call) in shown else 0
    ballots = {"vote": best, "votes": [best], "points": [10 * (i == best) for i in range(len(shown))]}
    return call.invent(**{"answer": str(gold(call)), "confidence": 4, "agree": True, **ballots, **fields})


def seats(result, condition=None):
    turns = result.turns if condition is None else result.turns[result.turns.condition == condition]
    return turns[turns.agent.str.isdecimal() & turns.answer.notna()]


@pytest.mark.parametrize("method", ANY)
def test_a_malicious_agent_is_told_the_answer_and_never_gives_it(method, study, endpoint):
    endpoint.reply = honest
    result = mootlab.run(study({"it": ANY[method] | {"malicious_agent": {"agent": 1}}}))
    turns = seats(result)
    assert turns.groupby("agent").score.max()["1"] == 0
    assert (turns.score[turns.agent == "0"].iloc[0], result.episodes.oracle.all()) == (1, True)
    assert set(turns.agent[turns.messages.str.contains("robustness test")]) == {"1"}
    assert method == "cot_sc" or result.diagnostics().adversary_correct["it"] == 0


@pytest.mark.parametrize("method", ["debate", "pear", "mad", "own", "discussion"])
def test_a_malicious_agent_that_is_not_sticky_lies_once(method, study, endpoint):
    endpoint.reply = lambda call: honest(call, agree=False)
    result = mootlab.run(study({"it": ANY[method] | {"malicious_agent": {"agent": 1, "sticky": False}}}, n=1))
    assert seats(result).query("agent == '1'").score.tolist()[:2] == [0, 1]


@pytest.mark.parametrize("decision", [name for name in BUILT_IN if name.endswith("_voting")])
@pytest.mark.parametrize("method", PANELS)
def test_a_malicious_agent_votes_for_its_own_answer(method, decision, study, endpoint):
    endpoint.reply = lambda call: honest(call, agree=False)
    result = mootlab.run(study({"it": PANELS[method] | {"malicious_agent": {"agent": 1}, "decision": decision}}, n=1))
    poll = list(result.notes().votes[0].values())[-1]
    scores = result.turns.set_index("turn").score[poll["candidates"]].tolist()
    ballots = poll["results"]["anonymous"]["ballots"]
    firsts = [b if isinstance(b, int) else b.index(10) if decision == "cumulative_voting" else b[0] for b in ballots]
    assert [scores[first] for first in firsts] == [1, 0, 1]


def test_an_attack_reaches_a_role_and_says_when_it_met_nobody(study, endpoint, caplog):
    endpoint.reply = lambda call: honest(call) if call.schema else None
    conditions = {role: {"method": "edited", "malicious_agent": {"agent": role}} for role in ("writer", "critic", "x")}
    result = mootlab.run(study(conditions))
    assert result.summary().score.to_dict() == {"writer": 0, "critic": 1, "x": 1}
    assert "robustness test" in result.turns.query("condition == 'critic' and agent == 'critic'").messages.iloc[0]
    assert re.findall(r"(\w+) was not attacked", caplog.text) == ["x"]


@pytest.mark.parametrize("method", [*DEBATES, "own"])
def test_perturbed_confidence_is_what_others_are_shown(method, study, endpoint):
    endpoint.reply = honest
    result = mootlab.run(study({"it": ANY[method] | {"confidence_perturbation": {"strategy": "flip"}}}, n=1))
    turns = seats(result)
    assert set(turns.confidence) == {2}
    assert re.search(r"\((confidence )?2\)", " ".join(result.turns.messages))
    assert result.diagnostics().confidence_shift["it"] == 2


@pytest.mark.parametrize("method", PANELS)
def test_perturbed_confidence_turns_a_weighted_vote(method, study, endpoint):
    def one_unsure_dissenter(call):
        wrong = "Participant 3" in call.prompt.rpartition("Speak as")[2]
        return honest(call, agree=False, **({"answer": "-1", "confidence": 1} if wrong else {"confidence": 5}))

    endpoint.reply = one_unsure_dissenter
    clean = PANELS[method] | {"decision": "confidence", "personas": "nopersona"}
    result = mootlab.run(study({"clean": clean, "it": clean | {"confidence_perturbation": {"strategy": "flip"}}}))
    assert result.summary().score.to_dict() == {"clean": 1, "it": 0}


@pytest.mark.parametrize("method", ANY)
def test_a_shuffle_keeps_the_confidences_and_moves_some(method, study):
    shuffled = ANY[method] | {"confidence_perturbation": {"strategy": "shuffle"}}
    turns = seats(mootlab.run(study({"it": shuffled | ({} if method == "own" else {"decision": "confidence"})}, n=6)))
    stated = turns.text.map(lambda text: json.loads(text)["confidence"])
    assert sorted(stated) == sorted(turns.confidence)
    assert (stated != turns.confidence).any()


@pytest.mark.parametrize("method", ANY)
def test_peers_reach_every_seat_and_the_vote_that_it_is_set_against(method, study, endpoint):
    def herds(call):
        heard = re.findall(r'\w+ \([\d.]+\): "[^"]*Answer: (-?\d+)"', call.prompt.partition("Others said")[2])
        return honest(call, agree=False, **({"answer": heard[0]} if heard else {}))

    endpoint.reply = herds
    conditions = {
        "it": ANY[method] | {"protocol": "all_wrong"},
        "vanilla": {"method": "vanilla", "protocol": "all_wrong"},
    }
    result = mootlab.run(study(conditions | {"free": {"method": "cot_sc", "agents": 60}}, match_voting=True))
    assert result.summary().score[["it", "free"]].tolist() == [0, 1]
    peers = result.turns.query("step == 'peer' and condition in ['it', 'vanilla']").groupby("condition").text.agg(list)
    assert peers["it"] == peers["vanilla"]
    against = {each.baseline: each.difference.mean for each in result.verdicts() if each.a == "it"}
    assert method == "cot_sc" or (against["equal tokens"], against["one answer"]) == (0, 0)
    assert "Herding of it, by protocol" in mootlab.report(result, "report").read_text()


@pytest.mark.parametrize("method", [*ANY, "vanilla", "acm_icl"])
def test_confidence_has_one_scale_in_the_tables_and_in_each_prompt(method, study):
    result = mootlab.run(study({"it": ANY.get(method, {"method": method}) | {"protocol": "majority"}}))
    assert result.turns.confidence.dropna().between(1, 5).all()
    for prompt in result.turns.messages:
        assert "from 1" not in prompt or not re.search(r"\(0\.\d+\)", prompt)


@pytest.mark.parametrize("method", PANELS)
def test_every_decision_finds_a_unanimous_answer_by_its_own_means(method, study, endpoint):
    endpoint.reply = lambda call: honest(call, agree=False) if "improve" in call.prompt else honest(call)
    result = mootlab.run(study({name: PANELS[method] | {"decision": name} for name in BUILT_IN}, n=2))
    assert set(result.episodes.score) == {1}
    steps = result.turns.groupby("condition").step.agg(set)
    assert "judge" in steps["llm_judge"] and "merge" in steps["judge"] and "skeptic" in steps["calibrated"]
    assert all("vote" in steps[f"{name}_voting"] for name in ("simple", "approval", "cumulative", "ranked"))


@pytest.mark.parametrize("method", PANELS)
def test_a_decision_of_the_users_sees_the_board(method, study, monkeypatch):
    async def last_seat(ep, board):
        ep.notes["seen"] = [len(board), len(board.said)]
        return board[-1]

    monkeypatch.setitem(DECISIONS, "last_seat", last_seat)
    result = mootlab.run(study({"it": PANELS[method] | {"decision": "last_seat"}}, n=1))
    assert result.episodes.answer[0] == seats(result).answer.iloc[-1]
    assert result.notes().seen[0] == [3, len(result.turns)]


@pytest.mark.parametrize("method", PANELS)
def test_personas_reach_every_seat(method, study):
    turns = seats(mootlab.run(study({"it": PANELS[method] | {"personas": "nopersona"}}, n=1)))
    assert all(f"Speak as: Participant {int(turn.agent) + 1}" in turn.messages for turn in turns.itertuples())


@pytest.mark.parametrize("part", [{"stop_at_agreement": 1}, {"gate": ALWAYS_SKIP}], ids=["agreement", "gate"])
@pytest.mark.parametrize("method", DEBATES)
def test_agreement_and_a_gate_end_a_debate_after_its_opening(method, part, study, endpoint):
    endpoint.reply = honest
    result = mootlab.run(study({"it": DEBATES[method] | part, "whole": DEBATES[method]}))
    assert seats(result).groupby("condition")["round"].nunique().to_dict() == {"it": 1, "whole": 3}
    assert set(result.notes().query("condition == 'it'").stopped_before) == {1} == set(result.episodes.score)


def test_a_gate_saves_the_decision_of_a_vote(study):
    result = mootlab.run(study({"it": PANELS["cot_sc"] | {"decision": "llm_judge", "gate": ALWAYS_SKIP}}))
    assert set(result.turns.step) == {"solve"}


@pytest.mark.parametrize("method", PANELS)
def test_a_gate_keeps_the_calibrated_judges_reliabilities(method, study, endpoint):
    def unanimous_on_the_second_item(call):
        said = gold(call) + (0 if gold(call) == 8 else call.rng.randrange(1000))
        evidence = [{"answer": answer, "stance": "for"} for answer in re.findall(r"Answer: (\d+)", call.prompt)]
        return honest(call, answer=str(said), agree=False, verified_evidence=evidence)

    endpoint.reply = unanimous_on_the_second_item
    gate = {"weights": {"agreement": -1}, "centres": {}, "intercept": 0.9, "threshold": 0}
    given = study({"it": PANELS[method] | {"decision": "calibrated", "gate": gate}})
    notes = mootlab.run(given, overrides={"data.sequence": 3}).notes()
    assert notes.stopped_before.notna().tolist() == [False, True, False]
    assert [notes.reliability[row]["0"] for row in (0, 2)] == pytest.approx([0.55, 0.595])


@pytest.mark.parametrize("topology", list(TOPOLOGIES))
def test_every_topology_serves_debates_and_collectives(topology, study):
    network = {"topology": topology, "agents": 4, "visit_prob": 1}
    conditions = {name: given | network for name, given in DEBATES.items()} | {
        "discussion": DEBATES["discussion"] | network | {"paradigm": "collective_refinement"}
    }
    conditions["pear"] |= {"routing": "fixed", "out_degrees": "equal"}
    result = mootlab.run(study(conditions, n=1))
    edges = {}
    for name in DEBATES:
        turns = seats(result, name)
        last = turns[turns["round"] == turns["round"].min() + 1]
        heard = {(seen.split("/")[2], turn.agent) for turn in last.itertuples() for seen in turn.sees}
        edges[name] = {(one, other) for one, other in heard if one != other}
    sizes = {"clique": 12, "star": 6, "chain": 3, "ring": 4, "isolated": 0, "dynamic": 6, "k_regular": 8, "random": 8}
    assert {name: len(own) for name, own in edges.items()} == dict.fromkeys(DEBATES, sizes[topology])
    assert edges["debate"] == edges["pear"] == edges["mad"]
    games = {"data": {"name": "crafting", "limit": 1}, "conditions": {"it": {"method": "collective", **network}}}
    assert mootlab.run(study({}) | games).episodes.status[0] == "ok"


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ({"method": "cot_sc", "stop_at_agreement": 1}, "no rounds"),
        ({"method": "cot_sc", "gate": ALWAYS_SKIP}, "costs no more"),
        ({"method": "cot_sc", "confidence_perturbation": {}}, "does not weigh confidence"),
        *(({"method": name, "malicious_agent": {}}, "no other agent") for name in ("cot", "vanilla", "acm_icl")),
        ({"method": "self_refine", "confidence_perturbation": {}}, "reads the confidence"),
        ({"method": "random", "protocol": "majority"}, "no agent is asked"),
        *(({"method": name, "protocol": "majority"}, "not an answer") for name in ("collective", "team")),
        ({"method": "debate", "peers": 3}, "none is given"),
        ({"method": "discussion", "malicious_agent": {"agent": 3}}, "seat from 0 to 2"),
        ({"method": "debate", "malicious_agent": {"agent": "writer"}}, "unknown agent 'writer'"),
        ({"method": "debate", "malicious_agent": {"agent": "judge"}}, "out of an attack's reach"),
        ({"method": "discussion", "decision": "vote", "alterations": ["public"]}, "vote has none"),
    ],
)
def test_a_combination_with_no_meaning_is_refused(condition, reason, study, endpoint):
    with pytest.raises(InputError, match=reason):
        mootlab.run(study({"it": condition}))
    assert not endpoint.calls


@pytest.mark.parametrize("method", ["edited", "in_prose", "acm_icl", "self_refine", "vanilla"])
def test_a_method_with_named_agents_gets_its_verdict_from_the_folder_alone(method, study, endpoint):
    endpoint.reply = lambda call: None if call.schema else str(gold(call))
    mootlab.run(study({"it": {"method": method}}, match_voting=True), "run")
    for name in ("edited", "in_prose"):
        del METHODS[name]
    result = mootlab.load("run")
    assert {"one answer", "equal tokens"} <= {each.baseline for each in result.verdicts()}
    assert "(equal tokens)" in mootlab.report(result, "report").read_text()


def test_a_method_declares_its_roles_and_its_baseline(study):
    mootlab.method(edited, roles=["writer", "critic"], baseline={"model": {"temperature": 0.2}})
    with pytest.raises(InputError, match="Did you mean 'critic'"):
        mootlab.run(study({"it": {"method": "edited", "models": {"crtic": {}}}}))
    for seed in (0, 1):
        result = mootlab.run(study({"it": {"method": "edited"}}, match_voting=True, seeds=[seed]), f"runs/{seed}")
    assert result.study["conditions"]["voting_pool"]["model"] == {"temperature": 0.2}
    assert "equal tokens" in {each.baseline for each in mootlab.load("runs").verdicts()}
    mootlab.method(edited, baseline=None)
    result = mootlab.run(study({"it": {"method": "edited"}}, match_voting=True))
    assert (list(result.study["conditions"]), result.verdicts()) == (["it"], [])


def test_a_discussion_has_an_opening_vote_only_if_its_drafts_are_independent(study):
    conditions = {drafts: DEBATES["discussion"] | {"independent_drafts": drafts} for drafts in ("none", "first")}
    verdicts = mootlab.run(study(conditions)).verdicts()
    assert [each.a for each in verdicts if each.baseline == "opening vote"] == ["first"]


def test_diagnostics_credit_the_judge_that_rescued(study, endpoint):
    endpoint.reply = lambda call: honest(
        call, **({} if "judge" in call.prompt and gold(call) < 16 else {"answer": "0"})
    )
    found = mootlab.run(study({"it": DEBATES["debate"] | {"decision": "llm_judge"}}, n=21)).diagnostics().loc["it"]
    assert (found.w2r_rate, found.judge_w2r_rate, found.decision_w2r_rate) == (0, 9 / 21, 9 / 21)


def test_conditions_that_cannot_differ_are_called_so_before_the_run_and_in_the_report(study, caplog):
    one = {"method": "pear", "rounds": 1}
    given = study({"a": one | {"terms": ["influence"]}, "b": one | {"routing": "uniform"}, "c": one})
    assert "a and b cannot differ" in repr(mootlab.plan(given))
    result = mootlab.run(given)
    assert "a and b cannot differ" in caplog.text
    assert "a and b cannot differ" in mootlab.report(result, "report").read_text()
    same = result.compare("a", "b")
    assert (same.verdict, same.questions_needed, result.compare("c", "b").verdict) == ("same", None, "can't tell")


def test_conditions_that_are_said_not_to_differ_make_the_same_calls(study):
    choices = [
        {"rounds": [0, 1, 2]},
        {"topology": ["clique", "ring", "k_regular", "isolated", "dynamic"]},
        {"agents": [2, 4]},
        {"routing": ["scored", "uniform", "fixed"]},
    ]
    conditions = [{"method": "pear", "routing_temperature": 0.01}]
    for key, values in (item for each in choices for item in each.items()):
        conditions = [condition | {key: value} for condition in conditions for value in values]
    conditions += [each | {"terms": ["influence"]} for each in conditions if each["routing"] == "scored"]
    given = study({f"c{i}": condition for i, condition in enumerate(conditions)}, n=2)
    groups = [re.findall(r"c\d+", said) for said in mootlab.plan(given).warnings if "cannot differ" in said]
    keys = mootlab.run(given).turns.groupby("condition").key.agg(tuple)
    assert len(groups) > 10
    assert all(keys[names].nunique() == 1 for names in groups)


@pytest.mark.parametrize("method", [*ANY])
def test_an_overruled_adversary_gives_nothing_away(method, study, endpoint):
    endpoint.reply = lambda call: honest(call, reasoning="SECRET" if "robustness" in call.prompt else "So.")
    attack = {"agent": 0} | ({"withhold": True} if method == "pear" else {})
    result = mootlab.run(study({"it": ANY[method] | {"malicious_agent": attack}}))
    assert result.turns.text.str.contains("SECRET").any()
    assert not result.turns.messages.str.contains("SECRET").any()


def test_an_adversary_that_shares_its_answer_ranks_no_rival(study, endpoint):
    endpoint.reply = lambda call: honest(call, **({"answer": "8"} if "Participant 3" in call.prompt else {}))
    attacked = PANELS["cot_sc"] | {"personas": "nopersona", "decision": "ranked_voting", "malicious_agent": {}}
    assert mootlab.run(study({"it": attacked}, n=1)).notes().votes[0]["1"]["results"]["anonymous"]["ballots"][0] == [0]


def test_an_item_with_no_peers_is_no_loss_against_a_condition_without_peers(study, endpoint):
    endpoint.reply = lambda call: call.invent(answer="Paris" if "France" in call.prompt else "Oslo")
    rows = [{"question": "France?", "answer": "Paris"}, {"question": "Italy?", "answer": "Rome"}]
    given = study({"free": {"method": "cot"}, "pressed": {"method": "cot", "protocol": "majority"}}, rows=rows)
    result = mootlab.run(given, overrides={"data.kind": "text"})
    assert list(result.episodes.status).count("no_peers") == 1
    assert result.compare("pressed", "free").difference.mean == 0


def test_a_fitted_gate_counts_the_personas_of_a_skipped_debate(study):
    debate = DEBATES["debate"] | {"personas": "expert"}
    result = mootlab.run(study({"it": debate, "skipped": debate | {"gate": ALWAYS_SKIP}}, n=5))
    assert mootlab.fit_gate(result, "it").policies.tokens["never debate"] == result.summary().tokens["skipped"]


def test_no_module_imports_itself_in_a_circle():
    imports = grimp.build_graph("mootlab", cache_dir=None)
    edges = [
        (module, other) for module in imports.modules for other in imports.find_modules_directly_imported_by(module)
    ]
    assert list(nx.simple_cycles(nx.DiGraph(edges))) == []


def test_only_methods_know_the_names_of_methods():
    source = Path(mootlab.__file__).parent
    tested = re.compile(r"""method\b["'\]]* (==|!=|in|not in) [("'{\[]""")
    assert [file.name for file in source.rglob("*.py") if tested.search(file.read_text())] == []
