"""Stand-ins for real servers, on the simulated endpoint. Each keeps to its provider's documented limits and errors."""

import json
import random

from aiohttp import web
from simulator import Endpoint, error, invent, tokens_in

SCHEMA_MARK = "fits this schema:\n"


class Provider(Endpoint):
    """Subclasses refuse what their server refuses, and edit the reply that it would send."""

    card = {"id": "simulated", "owned_by": "someone"}
    enforces_schemas = True

    def __init__(self):
        super().__init__(reply=lambda call: self.refuse(call) or self.answer(call))
        self.models = [self.card]

    def refuse(self, call):
        return None

    def answer(self, call):
        schema = call.schema if self.enforces_schemas else None
        if schema:
            return call.invent()
        if SCHEMA_MARK in call.prompt:
            schema = json.JSONDecoder().raw_decode(call.prompt.rpartition(SCHEMA_MARK)[2])[0]
            return f"```json\n{json.dumps(invent(schema, call.rng))}\n```"
        return f"Let me think it over, {call.rng.random()}."

    def edit(self, payload, body):
        pass

    async def _chat(self, request):
        response = await super()._chat(request)
        if response.status != 200:
            return response
        payload = json.loads(response.body)
        self.edit(payload, await request.json())
        return web.json_response(payload)


def roles(call):
    return [message["role"] for message in call.body["messages"]]


class OpenAIReasoning(Provider):
    card = {"id": "o4-mini", "owned_by": "system"}

    def refuse(self, call):
        if "max_tokens" in call.body:
            message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."  # noqa: E501
            return error(400, message, param="max_tokens", code="unsupported_parameter")
        if call.body.get("temperature", 1) != 1:
            message = "Unsupported value: 'temperature' does not support 0.7 with this model."
            return error(400, message, param="temperature", code="unsupported_value")
        return None

    def edit(self, payload, body):
        payload["model"] = "o4-mini-2025-04-16"
        payload["usage"]["completion_tokens"] += 64
        payload["usage"]["completion_tokens_details"] = {"reasoning_tokens": 64}


class Anthropic(Provider):
    """It ignores schemas, seeds and logprobs, and its list of models does not take a bearer token."""

    KEY = "sk-ant-stand-in"
    enforces_schemas = False

    def refuse(self, call):
        if call.request.headers["Authorization"] != f"Bearer {self.KEY}":
            return error(401, "Invalid Anthropic API Key", type="authentication_error")
        if not call.body["messages"]:
            return error(400, "messages: at least one message is required", type="invalid_request_error")
        call.body["seed"] = random.random()
        call.body.pop("logprobs", None)
        return None

    def edit(self, payload, body):
        del payload["usage"]["prompt_tokens_details"]

    async def _list(self, request):
        return error(401, "Invalid bearer token", type="authentication_error")


class Ollama(Provider):
    """It drops the oldest turns that do not fit its context, then cuts what is left, and reports no error."""

    card = {"id": "llama3:latest", "owned_by": "library", "created": 1700000000}
    context = 512

    def refuse(self, call):
        return (
            error(400, "registry.ollama.ai/library/llama3:latest does not support tools")
            if "tools" in call.body
            else None
        )

    def edit(self, payload, body):
        sizes = [tokens_in(message["content"]) for message in body["messages"]]
        while len(sizes) > 1 and sum(sizes) > self.context:
            del sizes[0]
        payload["system_fingerprint"] = "fp_ollama"
        payload["usage"] |= {"prompt_tokens": min(sum(sizes), self.context), "prompt_tokens_details": None}
        payload["choices"][0]["message"]["reasoning"] = "Thinking."


class Tgi(Provider):
    """Its `response_format` has a shape of its own. This one serves a model whose roles must alternate."""

    card = {"id": "mistralai/Mistral-7B-Instruct-v0.2", "owned_by": "mistralai/Mistral-7B-Instruct-v0.2"}

    def refuse(self, call):
        if "response_format" in call.body:
            text = "Failed to deserialize the JSON body into the target type: response_format: missing field `value`"
            return web.Response(status=422, text=text)
        if any(role != ("user", "assistant")[index % 2] for index, role in enumerate(roles(call))):
            problem = "Template error: Conversation roles must alternate user/assistant/user/assistant/..."
            return web.json_response({"error": problem, "error_type": "template_error"}, status=422)
        if tokens_in(call.prompt) + call.body["max_tokens"] > 4096:
            problem = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096."
            return web.json_response({"error": problem, "error_type": "validation"}, status=422)
        return None


class TransformersServe(Provider):
    card = {"id": "org/model", "owned_by": "org", "status": {"value": "unloaded"}}
    enforces_schemas = False

    def refuse(self, call):
        if call.body["model"] != self.card["id"]:
            detail = f"Server is pinned to 'org/model'; requested '{call.body['model']}'."
            return web.json_response({"detail": detail}, status=400)
        if "top_k" in call.body:
            return web.json_response({"detail": "Unexpected fields in the request: {'top_k'}"}, status=422)
        call.body.pop("logprobs", None)
        return None

    def edit(self, payload, body):
        payload["model"] = "org/model@main"
        self.models = [self.card | {"status": {"value": "loaded"}}]


class VllmGemma(Provider):
    card = {"id": "google/gemma-2-9b-it", "owned_by": "vllm", "root": "google/gemma-2-9b-it", "max_model_len": 4096}

    def refuse(self, call):
        if "system" in roles(call):
            return error(400, "System role not supported", type="BadRequestError", code=400)
        if "tools" in call.body:
            return error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set')
        if tokens_in(call.prompt) > 4096:
            return error(400, "This model's maximum context length is 4096 tokens.", param="input_tokens", code=400)
        return None
