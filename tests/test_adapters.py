"""LoRA adapters on the embedded engine, against transformers."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from tiny_model import write_model

from mootlab.errors import InputError
from mootlab.models.calls import Request
from mootlab.models.journal import Journal
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec

peft, torch, transformers = map(pytest.importorskip, ["peft", "torch", "transformers"])

MESSAGES = [{"role": "user", "content": "Follow the best argument, not the crowd, and answer again. " * 4}]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.getbasetemp() / "assets"))
    monkeypatch.setattr("mootlab.models.embedded.cpu_count", lambda **_: 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"))


def write_adapter(model, folder, seed, **settings):
    """Returns the adapted model."""
    torch.manual_seed(seed)
    config = peft.LoraConfig(r=4, lora_alpha=6, target_modules="all-linear", init_lora_weights=False, **settings)
    adapted = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(model), config)
    adapted.save_pretrained(folder)
    return adapted


def ask(model, adapters, **settings):
    """One greedy token under each adapter in turn, always for the same prompt."""
    settings |= {"name": model, "temperature": 0, "max_tokens": 1, "logprobs": True, "context": 512}
    specs = [ModelSpec(adapter=adapter, **settings) for adapter in adapters]

    async def replies():
        async with Pool(specs, Journal(Path("journal"))) as pool:
            return [await pool.complete(spec, Request(MESSAGES, seed)) for seed, spec in enumerate(specs)]

    return asyncio.run(replies())


@pytest.mark.parametrize("slots", [1, 2])
def test_each_request_gets_exactly_its_own_adapter(model, slots):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    prompt = tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_tensors="pt")

    def logprob(reference):
        return reference(**prompt).logits[0, -1].log_softmax(0).max().item()

    # Adapters are drawn until each is further from the others than quantisation could move it.
    expected, seeds = {None: logprob(transformers.AutoModelForCausalLM.from_pretrained(model))}, iter(range(50))
    for name in ("first", "second"):
        drawn = (logprob(write_adapter(model, name, seed, use_rslora=name == "second")) for seed in seeds)
        expected[name] = next(new for new in drawn if all(abs(new - old) > 0.3 for old in expected.values()))

    order = [None, "first", "second", None, "second", "first", None, "first", "first", "first"]
    replies = [completion for _, completion in ask(model, order, concurrency=slots)]

    assert [reply.logprob for reply in replies] == pytest.approx([expected[name] for name in order], abs=0.15)
    assert [reply.cached_tokens for reply in replies[:3]] == [0, 0, 0]
    assert replies[-1].cached_tokens > 0


def test_an_adapter_is_known_by_its_content(model):
    write_adapter(model, "trained", 1)
    shutil.copytree("trained", "copy")
    [(key, _)], [(copied, _)] = ask(model, ["trained"]), ask(model, ["copy"])
    write_adapter(model, "trained", 2)
    [(retrained, _)] = ask(model, ["trained"])
    assert key == copied != retrained


def test_adapters_that_cannot_be_served_are_refused(model):
    write_adapter(model, "dora", 1, use_dora=True)
    write_adapter(model, "head", 1, modules_to_save=["lm_head"])
    Path("empty").mkdir()
    shutil.copytree(model, "deeper")
    config = json.loads(Path("deeper/config.json").read_text())
    Path("deeper/config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    write_adapter("deeper", "other", 1)
    for adapter, reason in {
        "dora": "plain LoRA",
        "head": "lm_head",
        "empty": "no LoRA",
        "other": "other weights",
    }.items():
        with pytest.raises(InputError, match=reason):
            ask(model, [adapter])
