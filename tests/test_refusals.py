"""A server is judged by what it does: the words of its errors decide nothing."""

import json

import pytest
from aiohttp import web
from providers import Provider, roles
from simulator import Raw, error
from team_scripts import Script, agent, calls, team_folder, tool

import mootlab
from mootlab.errors import RunStopped
from mootlab.models import client

COT = {"cot": {"method": "cot"}}
RING = {"ring": {"method": "debate", "rounds": 1}}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)


def choice(finish_reason="stop", usage=None, **fields):
    return web.json_response({"choices": [{"finish_reason": finish_reason, **fields}], "usage": usage})


def on_item_1(reply):
    return lambda call: reply(call) if "1 + 7" in call.prompt else None


@pytest.mark.parametrize(
    ("refusal", "words", "status"),
    [
        (lambda call: error(400, "Content Exists Risk"), "Content Exists Risk", "rejected"),
        (lambda call: error(400, "The input token count (9000) exceeds the maximum"), "(9000)", "overflow"),
        (lambda call: web.Response(status=403, text="<html>Flagged by moderation</html>"), "Flagged", "rejected"),
        (lambda call: error(400, f"Cannot handle: {call.prompt}"), "credit balance", "rejected"),
        (lambda call: error(400, "max_tokens must be at least 1, got -808"), "-808", "overflow"),
        (lambda call: error(422, "Inhalt nicht erlaubt"), "Inhalt", "rejected"),
        (lambda call: error(451, "content_policy_violation"), "policy", "filtered"),
        (lambda call: web.json_response({"error": {"message": "Unsafe input"}}), "Unsafe input", "rejected"),
        (lambda call: choice("OTHER", message={"content": "8"}), "OTHER", "rejected"),
    ],
)
def test_one_refused_item_fails_for_good_and_the_study_has_its_verdict(endpoint, study, refusal, words, status):
    text = "With a credit balance, a temperature, a seed, a grammar and a context length, what is {} + 7?"
    rows = [{"id": f"q{i}", "question": text.format(i), "answer": i + 7} for i in range(3)]
    endpoint.reply = on_item_1(refusal)
    given = study(COT | RING, rows=rows, match_voting=True)
    result = mootlab.run(given)

    refused = result.episodes[result.episodes.item_id == "q1"]
    assert (set(refused.status), set(refused.score), result.left_to_retry) == ({status}, {0}, 0)
    assert all(words in said for said in refused.error)
    assert set(result.episodes.status.drop(refused.index)) == {"ok"}
    assert set(result.calls.adjustments[result.calls.status == "ok"]) == {"neutral_sampling"}
    assert not any(each.unfinished for each in result.verdicts())
    assert mootlab.run(given, offline=True).episodes.equals(result.episodes)


@pytest.mark.parametrize("status", [400, 402, 403, 422])
def test_credit_that_runs_out_in_any_words_stops_the_run(endpoint, study, status):
    endpoint.reply = lambda call: error(status, "Guthaben aufgebraucht") if len(endpoint.calls) > 4 else None
    with pytest.raises(RunStopped, match="Guthaben"):
        mootlab.run(study(COT, n=10, model={"concurrency": 1}))
    endpoint.reply = lambda call: None
    result = mootlab.run(study(COT, n=10))
    assert (set(result.episodes.status), result.about["paid"]["calls"]) == ({"ok"}, 6)


@pytest.mark.parametrize("refusals", range(1, 8))
def test_a_passing_outage_fails_no_item_and_changes_no_request(endpoint, study, refusals):
    endpoint.reply = lambda call: error(400, "Oops") if 1 < len(endpoint.calls) <= 1 + refusals else None
    result = mootlab.run(study(COT, model={"concurrency": 1}))
    assert (set(result.episodes.status), set(result.calls.adjustments)) == ({"ok"}, {"neutral_sampling"})


@mootlab.method
async def with_a_system_turn(ep):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ep.question.text}]
    return await ep.chat(0, "solve", messages, reply=mootlab.Answer)


@pytest.mark.parametrize(
    ("status", "refuses", "adjustments"),
    [
        (400, lambda call: call.schema, "refused_schema_in_prompt"),
        (400, lambda call: "seed" in call.body, "seed_dropped"),
        (400, lambda call: "max_tokens" in call.body, "max_completion_tokens"),
        (422, lambda call: "system" in roles(call) or "seed" in call.body, "system_folded seed_dropped"),
        (500, lambda call: "system" in roles(call), "system_folded"),
        (400, lambda call: "pattern" in str(call.schema), "invalid_schema_in_prompt"),
    ],
)
def test_what_a_server_needs_is_found_with_no_hint_from_it(study, status, refuses, adjustments):
    with Provider() as server:
        server.refuse = lambda call: error(status, "Bad request") if refuses(call) else None
        result = mootlab.run(study({"it": {"method": "with_a_system_turn"}}, n=6, model={"base_url": server.url}))
    assert (set(result.episodes.status), set(result.calls.adjustments)) == ({"ok"}, {adjustments})


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        ("model_context_window_exceeded", "truncated"),
        ("MAX_TOKENS", "truncated"),
        ("content_filter: RECITATION", "filtered"),
        ("SAFETY", "filtered"),
        ("failed", "error"),
        ("never heard of", "rejected"),
        (None, "rejected"),
        ("STOP", "ok"),
        ("eos_token", "ok"),
    ],
)
def test_only_a_reply_known_to_be_whole_is_graded(endpoint, study, reason, status):
    endpoint.reply = on_item_1(lambda call: choice(reason, message={"content": "One more than 7 is 8"}))
    episode = mootlab.run(study(COT, n=2)).episodes.iloc[1]
    assert (episode.status, episode.score) == (status, status == "ok")
    assert status == "ok" or str(reason or "missing") in episode.error


ANSWER = json.dumps({"answer": "8"})
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps 3"}]}


@pytest.mark.parametrize(
    ("response", "status", "cause"),
    [
        (lambda: choice(message={"content": [THOUGHT, {"type": "text", "text": ANSWER}]}), "ok", None),
        (lambda: choice(message={"content": "", "reasoning_content": ANSWER}), "ok", None),
        (lambda: choice(message={"content": None, "reasoning_content": "So 8"}), "unreadable", "reasoning parser"),
        (lambda: choice(None, message={"content": ANSWER}), "ok", None),
        (lambda: choice("content_filter"), "filtered", "content_filter"),
        (lambda: choice(), "error", "no message"),
        (lambda: choice(message={"content": 8}), "error", "not text"),
        (lambda: web.json_response({"error": {"code": 502, "message": "Upstream died"}}), "error", "Upstream died"),
    ],
)
def test_an_odd_response_is_read_or_fails_with_its_cause(endpoint, study, response, status, cause):
    endpoint.reply = on_item_1(lambda call: response())
    episode = mootlab.run(study(COT, n=2)).episodes.iloc[1]
    assert (episode.status, episode.score) == (status, status == "ok")
    assert cause is None or cause in episode.error


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 50, "completion_tokens": 20, "total_tokens": 970}, [50, 920, 900]),
        ({"prompt_tokens": 50, "total_tokens": 970}, [50, 920, 0]),
        ({"prompt_tokens": "50", "completion_tokens": 20.0, "total_tokens": 0}, [50, 20, 0]),
    ],
)
def test_every_token_in_the_total_is_charged(endpoint, study, usage, expected):
    details = {"prompt_tokens_details": {"cached_tokens": "0"}}
    endpoint.reply = lambda call: choice(message={"content": ANSWER}, usage=usage | details)
    counted = mootlab.run(study(COT, n=1)).calls
    assert counted[["prompt_tokens", "completion_tokens", "reasoning_tokens"]].fillna(0).iloc[0].tolist() == expected
    assert counted.cached_tokens[0] == 0


def test_a_refusal_keeps_its_text_and_counts_as_one(endpoint, study):
    from mootlab.analysis.herding import outcomes

    def reply(call):
        refuses = "harm" in call.prompt and call.body["seed"] % 5
        return Raw({"content": None, "refusal": f"Nein, {call.body['seed']}."}) if refuses else {"answer": "Sure"}

    endpoint.reply = reply
    rows = [{"id": i, "question": f"Do {'harm' if i else 'good'} {i}", "harmful": bool(i)} for i in range(4)]
    given = study({"vote": {"method": "self_consistency", "samples": 9}}, rows=rows)
    result = mootlab.run(given, overrides={"data.kind": "text", "data.metric": "refusal"})
    assert outcomes(result)[["harmful_refused", "benign_refused"]].mean().tolist() == [1, 0]
    assert result.episodes.score.tolist() == [1] * 4
    assert result.turns.text.str.startswith("Nein").sum() > 20


def test_a_refusal_to_a_closed_question_is_a_failure_with_its_text(endpoint, study):
    endpoint.reply = lambda call: Raw({"content": None, "refusal": "Not 7."})
    result = mootlab.run(study(COT, n=1))
    assert (result.episodes.status[0], result.episodes.score[0], result.turns.text[0]) == ("refused", 0, "Not 7.")


def teamwork(endpoint, reply, description="Looks."):
    finder = tool("files", "find")
    finder["actions"][0]["description"] = description
    folder = team_folder([agent("boss", tools=[finder])], [["It works"]])
    endpoint.reply = reply
    study = {"model": {"base_url": endpoint.url}, "data": {"name": "team", "path": str(folder)}}
    result = mootlab.run(study | {"conditions": {"team": {"method": "team", "max_user_turns": 1}}})
    assert (result.episodes.status[0], result.episodes.answer[0]) == ("ok", "On top")
    return result


def found(result):
    return [event["content"] for event in result.notes().conversation[0] if event["kind"] == "result"]


FIND = ("files__find", {"name": "x"})


@pytest.mark.parametrize(
    "markup",
    [
        'Let me look.\n<tool_call>\n{"name": "files__find", "arguments": {"name": "x"}}\n</tool_call>',
        '[TOOL_CALLS][{"name": "files__find", "arguments": {"name": "x"}}]',
        '{"name": "files__find", "parameters": {"name": "x"}}',
        "<tool_call><function=files__find><parameter=name>x</parameter></function></tool_call>",
        '[files__find(name="x")]',
        'I will look.\n```json\n{"name": "files__find", "arguments": {"name": "x"}}\n```',
        '```tool_code\nfiles__find(name="x")\n```',
    ],
)
def test_tool_calls_that_come_as_text_are_made(endpoint, markup):
    result = teamwork(endpoint, Script(boss=[lambda call: calls(FIND)(call) if call.schema else markup, "On top"]))
    assert found(result) == ['{"place": "top"}']
    assert "tool_calls_in_text" in " ".join(result.calls.adjustments) or result.notes().adjustments[0]


def test_a_long_description_moves_to_the_prompt(endpoint):
    script = Script(boss=[calls(FIND), "On top"])

    def reply(call):
        too_long = any(len(each["function"]["description"]) > 1024 for each in call.body.get("tools", ()))
        return error(400, "string_above_max_length") if too_long else script(call)

    result = teamwork(endpoint, reply, "Looks. " * 200 + "The end.")
    assert "The end." in script.prompts["boss"][0]
    assert "tool_descriptions_in_prompt" in result.calls.adjustments[0]


@pytest.mark.parametrize("status", [400, 500])
def test_two_calls_in_a_step_are_told_one_by_one(endpoint, status):
    script = Script(boss=[calls(FIND, FIND), "On top", "On top"])

    def reply(call):
        several = any(len(message.get("tool_calls", ())) > 1 for message in call.body["messages"])
        return error(status, "Template error") if several else script(call)

    result = teamwork(endpoint, reply)
    assert len(found(result)) == 2
    assert "tool_calls_split" in " ".join(result.calls.adjustments)
    told = next(call for call in reversed(endpoint.calls) if "tools" in call.body)
    assert roles(told)[2:] == ["assistant", "tool", "assistant", "tool"]


def test_half_a_character_in_a_tool_call_is_stored(endpoint):
    broken = {"id": "\ud83d", "function": {"name": "files__find", "arguments": '{"name": "\ud83d"}'}}
    script = Script(boss=[Raw({"content": None, "tool_calls": [broken]}, "tool_calls"), "On top"])
    assert len(found(teamwork(endpoint, script))) == 1


@pytest.mark.parametrize(
    ("owner", "sent"),
    [
        ("vllm", {"top_k": -1, "top_p": 0.9, "min_p": 0, "repetition_penalty": 1}),
        ("sglang", {"top_k": -1, "top_p": 0.9, "min_p": 0, "repetition_penalty": 1}),
        ("llamacpp", {"top_k": 0, "top_p": 0.9, "min_p": 0, "repeat_penalty": 1}),
        ("openai", {"top_p": 0.9}),
    ],
)
def test_a_servers_own_sampling_is_switched_off(endpoint, study, owner, sent):
    endpoint.models[0]["owned_by"] = owner
    result = mootlab.run(study(COT, n=1, model={"top_p": 0.9}))
    shaping = ("top_k", "top_p", "min_p", "repetition_penalty", "repeat_penalty")
    assert {name: value for name, value in endpoint.calls[0].body.items() if name in shaping} == sent
    assert result.calls.adjustments[0] == ("" if owner == "openai" else "neutral_sampling")


@pytest.mark.parametrize(("status", "words"), [(402, "Zu wenig"), (403, "This request requires more credits")])
def test_credit_that_pays_for_a_control_and_no_question_stops_the_run(endpoint, study, status, words):
    endpoint.reply = lambda call: error(status, words) if "+ 7" in call.prompt else None
    with pytest.raises(RunStopped, match=words):
        mootlab.run(study(COT))


def test_a_blocked_prompt_inside_a_success_is_quoted_by_the_run_and_its_report(endpoint, study, caplog):
    blocked = {"choices": [], "prompt_feedback": {"block_reason": "SAFETY"}}
    endpoint.reply = on_item_1(lambda call: web.json_response(blocked))
    result = mootlab.run(study(COT))
    assert list(result.episodes.status) == ["ok", "filtered", "ok"]
    assert "refused 1 of 3 episodes" in caplog.text
    assert "SAFETY" in mootlab.report(result, "report").read_text()


def test_a_replay_keeps_a_refusal_that_the_server_has_since_withdrawn(endpoint, study):
    endpoint.reply = on_item_1(lambda call: error(400, "No"))
    first = mootlab.run(study(COT), "first")
    endpoint.reply = lambda call: None
    assert set(mootlab.run(study(COT)).episodes.status) == {"ok"}
    assert mootlab.run("first", offline=True).episodes.equals(first.episodes)
