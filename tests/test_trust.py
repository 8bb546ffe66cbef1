"""Nothing leaves without the user's choice."""

from pathlib import Path

import pytest
from simulator import Endpoint

import mootlab
from mootlab.errors import InputError
from mootlab.models.keys import api_key

COT = {"cot": {"method": "cot"}}
KEY = "abcd-0123456789-0123456789"


def keys_at(server):
    return {call.request.headers["Authorization"].removeprefix("Bearer ") for call in server.calls}


def test_a_key_goes_only_to_a_host_that_the_user_has_trusted_with_it(endpoint, study, command, monkeypatch):
    monkeypatch.setenv("CLOUD_SECRET", KEY)
    theirs = study(COT, model={"api_key_env": "CLOUD_SECRET"})
    with pytest.raises(InputError, match=r"run `mootlab trust CLOUD_SECRET http://127\.0\.0\.1:\d+` once"):
        mootlab.run(theirs)
    assert not endpoint.calls

    assert KEY not in command("trust", "CLOUD_SECRET", endpoint.url)
    mootlab.run(theirs)
    assert keys_at(endpoint) == {KEY}
    with Endpoint() as other, pytest.raises(InputError, match="mootlab trust"):
        mootlab.run(theirs, overrides={"model.base_url": [endpoint.url, other.url]})
    command("trust", "CLOUD_SECRET", endpoint.url, "--remove")
    with pytest.raises(InputError, match="mootlab trust"):
        mootlab.run(theirs)


@pytest.mark.parametrize(
    ("variables", "dotenv", "sent"),
    [
        ({"OPENAI_API_KEY": KEY}, "", False),
        ({"OPENAI_API_KEY": KEY, "MOOTLAB_TRUST": "OPENAI_API_KEY={url}"}, "", True),
        ({"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "{url}"}, "", True),
        ({"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}, "", False),
        ({}, f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={{url}}", True),
        ({"OPENAI_API_KEY": KEY}, "OPENAI_BASE_URL={url}\nMOOTLAB_TRUST=OPENAI_API_KEY={url}", False),
        ({"CLOUD_SECRET": KEY}, "OPENAI_API_KEY=${{CLOUD_SECRET}}\nOPENAI_BASE_URL={url}", False),
    ],
)
def test_who_can_send_a_key_to_this_machine(endpoint, study, monkeypatch, variables, dotenv, sent):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(url=endpoint.url))
    Path(".env").write_text(dotenv.format(url=endpoint.url))
    mootlab.run(study(COT, n=1))
    assert (keys_at(endpoint) == {KEY}) == sent


@pytest.mark.parametrize(
    ("variable", "url", "own"),
    [
        ("OPENAI_API_KEY", "https://api.openai.com/v1", True),
        ("OPENAI_API_KEY", "http://api.openai.com/v1", False),
        ("OPENAI_API_KEY", "https://api.openai.com.example/v1", False),
        ("OPENAI_API_KEY", "https://api.anthropic.com/v1", False),
        ("AWS_BEARER_TOKEN_BEDROCK", "https://bedrock-runtime.us-west-2.amazonaws.com/openai/v1", True),
        ("AWS_BEARER_TOKEN_BEDROCK", "https://bedrock-runtime.us-x.s3-us-west-2.amazonaws.com/v1", False),
    ],
)
def test_a_provider_needs_no_trust_for_its_own_key(monkeypatch, variable, url, own):
    monkeypatch.setenv(variable, KEY)
    assert (api_key([url], None) == KEY) == own  # this only chooses the key, and contacts nobody


@pytest.mark.parametrize(
    "extra_body",
    [
        {"provider": {"api_key": "hunter2hunter2"}},
        {"headers": [{"X-Auth-Token": "hunter2hunter2"}]},
        {"credentials": {"user": "hunter2hunter2"}},
        {"route": {"header": "Bearer hunter2hunter2"}},
        {"route": {"via": "https://me:hunter2hunter2@proxy.example"}},
        {"note": f"hunter2hunter2 {KEY}"},
    ],
)
def test_a_secret_at_any_depth_is_refused_without_being_shown(study, monkeypatch, extra_body):
    monkeypatch.setenv("MY_TOKEN", KEY)
    for given in (study(COT, model={"extra_body": extra_body}), study(COT, models={"m": {"extra_body": extra_body}})):
        with pytest.raises(InputError, match="holds a secret") as refused:
            mootlab.plan(given)
        assert "hunter2" not in str(refused.value)


def test_fields_that_only_sound_secret_are_sent(study, endpoint):
    fields = {"stop_token_ids": [1], "prompt_cache_key": "a", "guided": {"password": {"type": "string"}}}
    mootlab.run(study(COT, n=1, model={"extra_body": fields}))
    assert endpoint.calls[0].body.items() >= fields.items()


@pytest.mark.parametrize(
    "template",
    [
        "{% for i in range(10**12) %}{% endfor %}",
        "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'x' * 9999999 * 9999999 }}",
        "{{ 'x' | center(1000000000000) }}",
        "{% set a = task %}" + "{% set a = a ~ a %}" * 60,
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(90) }}",
        "{% include 'solve' %}",
    ],
)
def test_a_template_that_would_never_end_is_refused(study, template):
    with pytest.raises(InputError, match=r"prompts\.solve"):
        mootlab.plan(study(COT, prompts={"solve": template}))


def test_a_template_may_loop_and_count(study):
    template = "{% for i in range(2 ** 2) if i %}{{ i * 2 }}/{{ loop.length }} {% endfor %}{{ '-' * 3 ~ 7 % 4 }}"
    assert mootlab.plan(study(COT, prompts={"solve": template})).prompts["solve"] == "2/3 4/3 6/3 ---3"
