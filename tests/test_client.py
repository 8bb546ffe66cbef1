import asyncio
import logging
import socket
import time
from collections import Counter
from email.utils import formatdate
from pathlib import Path

import pytest
from aiohttp import web
from providers import Anthropic
from simulator import Endpoint, Raw, error

import mootlab
from mootlab.errors import InputError, RunStopped
from mootlab.models import client, replicas

COT = {"cot": {"method": "cot"}}
VOTE = {"vote": {"method": "cot_sc", "agents": 3}}
KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT", 0.001)


@pytest.fixture
def closed_url():
    """A port of ours on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


def first_time(fault):
    """A reply function under which each call fails once."""
    seen = set()

    def reply(call):
        if call.body["seed"] in seen:
            return None
        seen.add(call.body["seed"])
        return fault(call)

    return reply


def drop(call):
    call.request.transport.abort()
    return web.Response()


async def drop_midway(call):
    response = web.StreamResponse(headers={"Content-Length": "999"})
    await response.prepare(call.request)
    await response.write(b'{"choices": [')
    call.request.transport.close()
    return response


FAULTS = {
    "429": lambda call: error(429, "Slow down"),
    "500": lambda call: error(500, "Oops: the grammar worker stopped"),
    "529": lambda call: error(529, "Overloaded"),
    "proxy page": lambda call: web.Response(status=502, text="<html>Bad gateway</html>"),
    "stall": lambda call: asyncio.sleep(60),
    "dropped": drop,
    "dropped midway": drop_midway,
    "not JSON": lambda call: web.Response(text="<html>Log in</html>"),
    "no choices": lambda call: web.json_response({"choices": []}),
    "aborted": lambda call: Raw({"content": "Answer: 7"}, "abort"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_changes_nothing(endpoint, study, fault):
    clean = mootlab.run(study(COT, journal="clean"))
    endpoint.reply = first_time(FAULTS[fault])
    result = mootlab.run(study(COT, model={"timeout": 1}))
    assert result.turns.equals(clean.turns)
    assert all(call.schema for call in endpoint.calls)


@pytest.mark.parametrize("fault", ["429", "500", "dropped"])
def test_retries_are_bounded_and_an_error_is_not_journalled(endpoint, study, fault):
    endpoint.reply = FAULTS[fault]
    failed = mootlab.run(study(COT, n=1, model={"retries": 2}))
    assert (list(failed.episodes.status), failed.left_to_retry, len(endpoint.calls)) == (["error"], 1, 3)

    endpoint.reply = lambda call: None
    assert list(mootlab.run(study(COT, n=1)).episodes.status) == ["ok"]


def test_a_server_that_fails_every_call_stops_the_run(endpoint, study):
    endpoint.reply = FAULTS["500"]
    with pytest.raises(RunStopped, match=r"calls in a row.*Oops"):
        mootlab.run(study(COT, n=40, model={"retries": 0}))


@pytest.mark.parametrize(
    ("header", "value", "least"),
    [
        ("Retry-After", lambda: "0.4", 0.4),
        ("retry-after-ms", lambda: "300", 0.3),
        ("Retry-After", lambda: formatdate(time.time() + 1.5, usegmt=True), 0.4),
    ],
)
def test_retry_after_holds_back_every_call(endpoint, study, header, value, least):
    times = []

    def reply(call):
        times.append(time.monotonic())
        return error(429, "Slow down", {header: value()}) if len(times) == 1 else None

    endpoint.reply = reply
    result = mootlab.run(study(COT, model={"concurrency": 1}))
    assert times[1] - times[0] >= least
    assert set(result.episodes.status) == {"ok"}


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (lambda: error(401, "Incorrect API key"), "refused the API key"),
        (lambda: error(429, "You exceeded your quota", code="insufficient_quota"), "credit or quota"),
        (lambda: error(400, "Your credit balance is too low to access the Anthropic API."), "credit or quota"),
        (lambda: error(404, "The model does not exist"), "no such route or model"),
        (lambda: error(429, "Daily limit", {"Retry-After": "3600"}), "a wait of 3600 s"),
    ],
)
def test_a_lasting_fault_stops_the_run_at_once_and_it_resumes(endpoint, study, response, message, caplog):
    endpoint.reply = lambda call: response() if len(endpoint.calls) > 4 else None
    tenfold = study(COT, n=10, model={"concurrency": 1})
    with pytest.raises(RunStopped, match=message):
        mootlab.run(tenfold)
    assert len([call for call in endpoint.calls if "+ 7" in call.prompt]) < 10
    assert not [record for record in caplog.records if record.name == "asyncio"]

    endpoint.reply = lambda call: None
    assert mootlab.run(tenfold).about["paid"]["calls"] == 6


def test_a_wrong_url_names_the_setting(endpoint, study, closed_url):
    for url in (closed_url, endpoint.url.removesuffix("/v1")):
        with pytest.raises(RunStopped, match=r"Check model\.base_url"):
            mootlab.run(study(COT, model={"base_url": url}))


def test_a_bad_key_is_told_from_a_list_of_models_that_refuses_good_ones(study, trusted):
    with Anthropic() as server, pytest.raises(RunStopped, match="refused the API key"):
        trusted(server, "wrong")
        mootlab.run(study(COT, model={"base_url": server.url, "api_key_env": "THE_KEY"}))
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (400, "This model's maximum context length is 512 tokens. Answer: 7", "overflow"),
        (400, "'max_tokens' or 'max_completion_tokens' is too large: the maximum context length is 512", "overflow"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow"),
        (400, "the request exceeds the available context size", "overflow"),
        (422, "Input validation error: `inputs` must have less than 512 tokens", "overflow"),
        (400, "content_policy_violation", "filtered"),
    ],
)
def test_a_refusal_is_recorded_replayed_offline_and_asked_again_online(endpoint, study, status, message, expected):
    endpoint.reply = lambda call: error(status, message) if "+ 7" in call.prompt else None
    result = mootlab.run(study(COT, n=1))
    assert (result.episodes.status[0], result.episodes.score[0], result.turns.text[0]) == (expected, 0, "")
    assert message in result.episodes.error[0]
    assert mootlab.run(study(COT, n=1), offline=True).turns.equals(result.turns)

    endpoint.reply = lambda call: None
    assert mootlab.run(study(COT, n=1)).episodes.status[0] == "ok"


def test_a_key_reaches_no_file_log_or_message_even_when_the_server_repeats_it(endpoint, study, caplog, trusted):
    trusted(endpoint)
    caplog.set_level(logging.DEBUG)
    Path(".env").write_text(f"\ufeffTHE_KEY='{KEY}'\r\n", "utf-8")
    keyed = study(COT, model={"api_key_env": "THE_KEY", "retries": 1})

    def echo(status):
        return lambda call: error(status, f"Bad {call.request.headers['Authorization']}")

    endpoint.reply = lambda call: echo(500)(call) if "0 + 7" in call.prompt else None
    result = mootlab.run(keyed, "out")
    endpoint.reply = echo(401)
    with pytest.raises(RunStopped) as stopped:
        mootlab.run(keyed)

    assert endpoint.calls[0].request.headers["Authorization"] == f"Bearer {KEY}"
    assert "Bearer [key]" in result.episodes.error[0]
    assert KEY not in caplog.text + str(stopped.getrepr(style="native")) + result.episodes.to_json()
    assert [file.name for file in Path().rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()] == [".env"]


def test_headers_meant_for_openai_and_redirects_go_nowhere_else(endpoint, study, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nAuthorization: Bearer private")
    with Endpoint() as elsewhere, pytest.raises(RunStopped):
        endpoint.reply = lambda call: web.Response(
            status=307, headers={"Location": f"{elsewhere.url}/chat/completions"}
        )
        mootlab.run(study(COT))

    assert "private" not in str(endpoint.calls[0].request.headers)
    assert not elsewhere.calls


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": KEY},
        {"api_key_env": KEY},
        {"extra_body": {"api_key": KEY}},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": [f"http://127.0.0.1/v1?key={KEY}"]},
    ],
)
def test_a_key_written_in_a_study_is_refused_without_being_shown(study, settings):
    with pytest.raises(InputError) as refused:
        mootlab.run(study(COT, model=settings))
    assert KEY not in str(refused.value)


def test_two_models_behind_one_name_and_url_share_no_replies(endpoint, study):
    paid = []
    for root in ("/weights/a", "/weights/b", "/weights/a"):
        endpoint.models[0]["root"] = root
        paid.append(mootlab.run(study(COT)).about["paid"]["calls"])
    assert paid == [3, 3, 0]


def test_an_alias_that_moves_to_another_model_stops_the_run(endpoint, study):
    def answering_as(name):
        message = {"message": {"content": "Answer: 7"}, "finish_reason": "stop"}
        return lambda call: web.json_response({"model": name, "choices": [message]})

    endpoint.reply = answering_as("snapshot-1")
    mootlab.run(study(COT, n=1))
    endpoint.reply = answering_as("snapshot-2")
    with pytest.raises(RunStopped, match="now answers as 'snapshot-2'"):
        mootlab.run(study(COT, n=2))
    assert mootlab.run(study(COT, n=2, model={"revision": "new"})).about["paid"]["calls"] == 2


def test_concurrency_falls_to_what_the_server_allows_and_recovers(endpoint, study):
    running, counts = set(), Counter()

    async def reply(call):
        limited = counts["answered"] < 60
        if limited and len(running) >= 4:
            counts["refused"] += 1
            return error(429, "Too many at once")
        running.add(call.body["seed"])
        counts["most"] = max(counts["most"], len(running))
        await asyncio.sleep(0.03 if limited else 0.15)
        running.remove(call.body["seed"])
        counts["answered"] += 1
        return None

    endpoint.reply = reply
    result = mootlab.run(study(COT, n=130, model={"concurrency": 32}))

    assert set(result.episodes.status) == {"ok"}
    assert counts["refused"] <= 32 + 60 / 4 + 5
    assert counts["most"] > 8


@pytest.mark.parametrize("limit", [{"requests_per_minute": 600}, {"tokens_per_minute": 60_000}])
def test_limits_per_minute_are_kept(endpoint, study, limit):
    began = time.monotonic()
    episodes = mootlab.run(study(COT, n=8, model=limit | {"max_tokens": 100_000})).episodes
    tokens = episodes.prompt_tokens + episodes.completion_tokens

    # Had the unused part of max_tokens not been given back, this would have taken 700 s.
    least = 7 / 10 if "requests_per_minute" in limit else (tokens.sum() - tokens.max()) / 1000
    assert time.monotonic() - began >= least


def questions(server):
    return {call.prompt for call in server.calls}


def test_an_item_stays_on_one_replica_and_the_results_are_those_of_one_server(endpoint, study):
    alone = mootlab.run(study(VOTE, n=12, journal="alone"))
    endpoint.calls.clear()
    with Endpoint() as second:
        both = study(VOTE, n=12, model={"base_url": [endpoint.url, second.url]})
        result = mootlab.run(both)

    assert questions(endpoint) and questions(second) and questions(endpoint).isdisjoint(questions(second))
    assert result.turns.drop(columns="key").equals(alone.turns.drop(columns="key"))
    assert mootlab.run(both, offline=True).turns.equals(result.turns)
    assert mootlab.run(study(VOTE, n=12)).about["paid"]["calls"] == 0


@pytest.mark.parametrize("fault", ["dropped", "500", "stall"])
def test_a_dead_replicas_work_moves_to_the_others(endpoint, study, monkeypatch, fault):
    monkeypatch.setattr(replicas, "REST_SECONDS", 60)
    with Endpoint(lambda call: FAULTS[fault](call) if len(dying.calls) > 2 else None) as dying:
        model = {"base_url": [endpoint.url, dying.url], "concurrency": 3, "timeout": 1, "retries": 2}
        result = mootlab.run(study(VOTE, n=20, model=model))

    assert set(result.turns.status) == {"ok"}
    assert len(result.turns) == 60
    assert len(dying.calls) <= 2 + 3 + replicas.FAILURES_TO_REST


def test_a_replica_that_is_down_at_the_start_is_left_out(endpoint, study, closed_url, caplog):
    result = mootlab.run(study(COT, n=6, model={"base_url": [closed_url, endpoint.url], "retries": 0}))
    assert set(result.episodes.status) == {"ok"}
    assert f"{closed_url} is not answering" in caplog.text


@pytest.mark.parametrize("same_model", [True, False])
def test_a_replica_that_comes_back_gets_work_only_if_it_has_the_same_model(endpoint, study, monkeypatch, same_model):
    monkeypatch.setattr(replicas, "REST_SECONDS", 0.01)

    def restart(call):
        flaky.models[0].update({} if same_model else {"root": "/other/weights"})
        return error(503, "Restarting") if len(flaky.calls) <= replicas.FAILURES_TO_REST else None

    endpoint.reply = lambda call: asyncio.sleep(0.02)
    with Endpoint(restart) as flaky:
        mootlab.run(study(COT, n=40, model={"base_url": [endpoint.url, flaky.url], "concurrency": 1}))

    assert (len(flaky.calls) > replicas.FAILURES_TO_REST) == same_model


def test_replicas_that_report_different_models_are_refused(endpoint, study):
    with Endpoint() as second, pytest.raises(InputError, match="report different models"):
        second.models[0]["root"] = "/other/weights"
        mootlab.run(study(COT, model={"base_url": [endpoint.url, second.url]}))


def test_a_host_is_reached_through_the_users_proxy(endpoint, study, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, endpoint.url.removesuffix("/v1"))
    mootlab.run(study({"cot": {"method": "cot"}}, n=1, model={"base_url": "http://model.invalid/v1"}))
    assert [call.request.host for call in endpoint.calls] == ["model.invalid"]
