"""Each kind of server is recognised from the answers that its source gives, and counts in its own way."""

import asyncio
import json

import httpx
import pytest
import respx

from chapters.backends.client import Client
from chapters.backends.model import Backend
from chapters.errors import ServerError

ROOT = "http://127.0.0.1:1"
FIELDS = {"model": b'"m"', "messages": b'[{"role":"user","content":"Hello."}]'}
LM_STUDIO = {"key": "m", "loaded_instances": [{"id": "m", "config": {"context_length": 4096}}]}
SHAPES = {
    "vllm": {"/v1/models": {"data": [{"id": "m", "max_model_len": 4096}]}, "/tokenize": {"count": 7}},
    "sglang": {
        "/v1/models": {"data": [{"id": "m", "owned_by": "sglang", "max_model_len": 4096}]},
        "/tokenize": {"count": 7},
    },
    "llama.cpp": {
        "/v1/models": {"data": [{"id": "m", "meta": {"n_ctx": 4096, "n_ctx_train": 32768}}]},
        "/apply-template": {"prompt": "Hello."},
        "/tokenize": {"tokens": [1] * 7},
    },
    "ollama": {"/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]}, "/api/generate": {"done": True}},
    "lmstudio": {"/api/v1/models": {"models": [LM_STUDIO]}},
}


def server_with(answers, otherwise=404):
    router = respx.Router(base_url=ROOT, assert_all_called=False)
    for path, answer in answers.items():
        router.route(path=path, name=path).respond(json=answer)
    router.route().respond(otherwise)
    return router


def found_and_counted(router, headers=(), **keys):
    async def ask():
        model = await Backend(Client(ROOT, httpx.MockTransport(router.async_handler), **keys)).model("m", headers)
        return model, await model.count(FIELDS)

    return asyncio.run(ask())


@pytest.mark.parametrize("kind", SHAPES)
def test_a_server_is_known_by_its_answers(kind):
    model, tokens = found_and_counted(server_with(SHAPES[kind]))
    assert (model.server.name, model.window) == (kind, 4096)
    assert tokens == (7 if "/tokenize" in SHAPES[kind] else None)


def test_sglang_is_sent_the_messages_to_count():
    router = server_with(SHAPES["sglang"])
    found_and_counted(router)
    assert json.loads(router["/tokenize"].calls.last.request.content)["messages"][0]["content"] == "Hello."


def test_an_unknown_server_has_no_window():
    model, tokens = found_and_counted(server_with({"/v1/models": {"data": [{"id": "m"}]}}))
    assert (model.server.name, model.server.window, tokens) == ("other", None, None)


@pytest.mark.parametrize("status", [401, 503])
def test_a_refusal_is_not_taken_for_a_missing_route(status):
    with pytest.raises(ServerError) as caught:
        found_and_counted(server_with({}, status))
    assert caught.value.status == status
