import json
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from providers import Anthropic, Ollama, OpenAIReasoning, Provider, Tgi, TransformersServe, VllmGemma, roles
from simulator import Raw, error
from typer.testing import CliRunner

import mootlab
from mootlab.cli import app, servers  # noqa: F401  (the import adds the command)
from mootlab.errors import EpisodeFailed, InputError, RunStopped
from mootlab.models.dialect import ADJUSTMENTS
from mootlab.models.spec import NAMED, ModelSpec
from mootlab.study.schema import Study

COT = {"cot": {"method": "cot"}}
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}


@mootlab.method
async def recite(ep, turns: list[list[str]]):
    return await ep.chat(0, "recite", [{"role": role, "content": text} for role, text in turns])


@mootlab.method
async def tools_or_not(ep):
    try:
        return await ep.chat(0, "act", [{"role": "user", "content": ep.question.text}], tools=[TOOL])
    except EpisodeFailed as failure:
        ep.notes |= {"refusal": failure.status, "reason": str(failure)}
        return await ep.ask(0, "solve")


def reciting(*turns):
    return {"recite": {"method": "recite", "turns": [list(turn) for turn in turns]}}


@pytest.fixture
def on(study):
    def build(server, conditions=COT, n=3, **model):
        return study(conditions, n=n, model={"base_url": server.url, "name": None, **model})

    return build


def calls(result):
    return pd.read_parquet(result.folder / "calls.parquet")


def test_a_refused_token_limit_is_switched_once_and_a_refused_temperature_stops_the_run(on):
    with OpenAIReasoning() as server:
        with pytest.raises(RunStopped, match=r"`temperature: null`.*'temperature' does not support"):
            mootlab.run(on(server))
        server.calls.clear()
        result = mootlab.run(on(server, temperature=None, concurrency=1, max_tokens=99))

    assert [call.body.get("max_completion_tokens") for call in server.calls if "+ 7" in call.prompt] == [
        None,
        99,
        99,
        99,
    ]
    assert set(calls(result).adjustments) == {"max_completion_tokens"}
    assert set(calls(result).reasoning_tokens) == {64}


@pytest.mark.parametrize(
    ("provider", "adjustment"),
    [(Anthropic, "schema_in_prompt"), (TransformersServe, "schema_in_prompt"), (Tgi, "refused_schema_in_prompt")],
)
def test_the_schema_goes_in_the_prompt_where_it_is_ignored_or_refused(on, trusted, provider, adjustment):
    with provider() as server:
        trusted(server, Anthropic.KEY)
        study = on(server, n=40, name=server.card["id"], api_key_env="THE_KEY", concurrency=2)
        result = mootlab.run(study)
        wasted = len([call for call in server.calls if call.body["messages"]]) - 40
        again = mootlab.run(study)

    assert set(result.turns.status) == {"ok"}
    assert set(calls(result).adjustments) == {adjustment}
    assert wasted <= 20
    assert again.about["paid"]["calls"] == 0
    assert mootlab.run(study, offline=True).turns.equals(result.turns)


def test_one_stray_reply_does_not_change_the_prompts_of_a_server_that_enforces_schemas(on):
    with Provider() as server:
        server.reply = lambda call: "Answer: 7" if "0 + 7" in call.prompt else None
        result = mootlab.run(on(server, concurrency=1))

    assert set(calls(result).adjustments) == {""}
    assert len(server.calls) == 3 + 1


def test_one_invalid_schema_does_not_change_the_other_calls(on):
    with Provider() as server:
        refusal = "Invalid schema for response_format 'reply'"
        server.refuse = lambda call: error(400, refusal) if call.schema and "0 + 7" in call.prompt else None
        result = mootlab.run(on(server, concurrency=1))

    assert list(calls(result).adjustments) == ["invalid_schema_in_prompt", "", ""]


def test_a_key_does_not_depend_on_adjustments(on):
    with Tgi() as server:
        adjusted = mootlab.run(on(server))
        server.refuse = lambda call: None
        plain = mootlab.run(on(server) | {"journal": "another"})

    assert set(calls(plain).adjustments) == {""}
    assert list(plain.turns.key) == list(adjusted.turns.key)


def test_a_refused_system_role_is_folded_into_the_first_turn(on):
    with VllmGemma() as server:
        result = mootlab.run(on(server, reciting(("system", "Be a pirate."), ("user", "Ahoy?")), n=1))

    assert server.calls[-1].body["messages"] == [{"role": "user", "content": "Be a pirate.\n\nAhoy?"}]
    assert list(calls(result).adjustments) == ["system_folded neutral_sampling"]
    assert json.loads(result.turns.messages[0])[0]["role"] == "system"


def test_turns_are_merged_where_roles_must_alternate(on):
    turns = [("system", "S"), ("user", "A"), ("user", "B"), ("assistant", "C"), ("user", "D")]
    with Tgi() as server:
        result = mootlab.run(on(server, reciting(*turns), n=1))

    assert roles(server.calls[-1]) == ["user", "assistant", "user"]
    assert server.calls[-1].prompt.split() == list("SABCD")
    assert list(calls(result).adjustments) == ["system_folded"]


def test_a_refused_seed_is_left_out(on):
    with Provider() as server:
        server.refuse = lambda call: error(400, 'Unknown name "seed"') if "seed" in call.body else None
        assert set(calls(mootlab.run(on(server))).adjustments) == {"seed_dropped"}


@pytest.mark.parametrize(
    ("message", "thinking"),
    [
        ({"reasoning": "Answer: 1", "content": "Answer: 7"}, "Answer: 1"),
        ({"reasoning_content": "Answer: 1", "content": "Answer: 7"}, "Answer: 1"),
        ({"content": "Perhaps Answer: 1</think>Answer: 7"}, "Perhaps Answer: 1"),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(endpoint, study, message, thinking):
    endpoint.reply = lambda call: Raw(message)
    turn = mootlab.run(study(COT, n=1)).turns.iloc[0]
    assert (turn.answer, turn.thinking) == ("7", thinking)


def test_thinking_that_uses_the_whole_allowance_is_charged_and_casts_no_vote(endpoint, study):
    endpoint.reply = lambda call: Raw({"content": None, "reasoning": "Answer: 7"}, "length")
    episode = mootlab.run(study(COT, n=1)).episodes.iloc[0]
    assert (episode.status, episode.score) == ("truncated", 0)
    assert episode.prompt_tokens > 0


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_missing_usage_is_estimated_and_marked(on, caplog, usage):
    with Provider() as server:
        counted = mootlab.run(on(server) | {"journal": "counted"}).episodes
        server.edit = lambda payload, body: payload.update(usage=usage)
        result = mootlab.run(on(server))

    for column in ("prompt_tokens", "completion_tokens"):
        assert list(result.episodes[column]) == pytest.approx(list(counted[column]), rel=0.15)
    assert set(calls(result).adjustments) == {"usage_estimated"}
    assert caplog.text.count("reports no token usage") == 1


@pytest.mark.parametrize(
    "turns",
    [
        [("user", "word " * 420)],  # 2% too long
        [("user", "word " * 300), ("assistant", "word " * 150), ("user", "Answer: 7")],
    ],
)
def test_a_prompt_that_ollama_cuts_is_an_overflow_until_its_context_is_raised(on, caplog, turns):
    with Ollama() as server:
        server.answer = lambda call: "Answer: 7"
        study = on(server, reciting(*turns), n=1)
        cut, replayed = mootlab.run(study), mootlab.run(study, offline=True)
        server.context = 600
        whole = mootlab.run(study)

    assert (cut.episodes.status[0], cut.episodes.score[0], cut.turns.text[0]) == ("overflow", 0, "")
    assert replayed.turns.equals(cut.turns)
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text
    assert (whole.episodes.status[0], whole.episodes.score[0]) == ("ok", 1)


@pytest.mark.parametrize(
    ("text", "count", "status", "requests"),
    [
        ("some word " * 4000, lambda text: min(len(text.split()), 2048), "overflow", 2),
        ("some word " * 4000, lambda text: len(text.split()), "ok", 1),
        ("some word " * 4000, lambda text: 10, "ok", 1),
        (("x" + " " * 40) * 400, lambda text: 2 * len(text.split()), "ok", 2),
    ],
    ids=["cut", "whole", "meaningless usage", "very long tokens"],
)
def test_a_low_count_on_another_server_is_checked_before_it_is_believed(on, text, count, status, requests):
    with Provider() as server:
        server.edit = lambda payload, body: payload["usage"].update(prompt_tokens=count(body["messages"][0]["content"]))
        result = mootlab.run(on(server, reciting(("user", text)), n=1))

    assert (result.turns.status[0], len(server.calls)) == (status, requests)


@pytest.mark.parametrize("provider", [VllmGemma, Ollama])
def test_refused_tools_fail_alike_online_offline_and_from_the_runs_folder(on, provider):
    with provider() as server:
        study = on(server, {"act": {"method": "tools_or_not"}})
        result = mootlab.run(study, "out")

    assert {json.loads(notes)["refusal"] for notes in result.episodes.notes} == {"no_tools"}
    assert mootlab.run(study, offline=True).episodes.equals(result.episodes)
    assert mootlab.run("out", offline=True, overrides={"journal": "empty"}).episodes.equals(result.episodes)


def test_a_fault_in_our_tools_is_given_in_the_servers_words(endpoint, study):
    complaint = {"param": "tools[0].function.parameters", "code": "invalid_function_parameters"}
    endpoint.reply = lambda call: error(400, "Invalid function", **complaint) if "tools" in call.body else None
    result = mootlab.run(study({"act": {"method": "tools_or_not"}}, n=1))
    assert "invalid_function_parameters" in result.notes().reason[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"name": "other"}, "no such route or model"), ({"extra_body": {"top_k": 5}}, "refused a setting.*top_k")],
)
def test_transformers_serve_stops_the_run_on_a_wrong_name_or_field(on, settings, message):
    with TransformersServe() as server, pytest.raises(RunStopped, match=message):
        mootlab.run(on(server, **settings))


def test_an_adapter_on_someone_elses_vllm_is_found_by_its_folder_or_refused(on):
    Path("sft").mkdir()
    with VllmGemma() as server:
        study = on(server, name=server.card["id"], adapter="sft")
        with pytest.raises(InputError, match="does not list the adapter sft"):
            mootlab.run(study)
        server.models.append({"id": "tuned", "owned_by": "vllm", "root": "/box/sft", "parent": server.card["id"]})
        mootlab.run(study)

    assert {call.body["model"] for call in server.calls} == {"tuned"}


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        (OpenAIReasoning, {"temperature": "refused", "token limit": "max_completion", "reply schema": "enforced"}),
        (Anthropic, {"reply schema": "ignored", "seed": "ignored", "logprobs": "ignored", "cached tokens": "not"}),
        (Ollama, {"long prompt": "silently cut to 512", "tools": "refused", "reasoning": "kept apart"}),
        (Tgi, {"reply schema": "refused", "consecutive turns": "refused", "long prompt": "too long"}),
        (TransformersServe, {"reply schema": "ignored", "seed": "honoured", "long prompt": "read whole"}),
        (VllmGemma, {"context": "4096", "system role": "refused", "consecutive turns": "accepted"}),
    ],
)
def test_the_doctor_says_what_an_endpoint_supports(monkeypatch, provider, expected):
    monkeypatch.setenv("THE_KEY", Anthropic.KEY)
    with provider() as server:
        arguments = ["doctor", server.url, "--model", server.card["id"], "--api-key-env", "THE_KEY"]
        output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    found = {line[:19].strip(): line[19:] for line in output.splitlines()}
    assert {feature: words for feature, words in expected.items() if words in found[feature]} == expected
    assert "failed" not in output


def test_the_manual_names_every_key_and_its_studies_are_valid():
    manual = (Path(__file__).parents[1] / "docs/models.md").read_text("utf-8")
    assert [name for name in [*ModelSpec.model_fields, *ADJUSTMENTS, *NAMED] if f"`{name}`" not in manual] == []
    studies = [Study.read(yaml.safe_load(text)) for text in re.findall(r"```yaml\n(.*?)```", manual, re.S)]
    assert [len(study.model.urls) for study in studies] == [0, 2]
