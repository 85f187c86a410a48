"""Finding each model's window. llama.cpp is real; the others answer in the shapes that their source gives."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest
from aiohttp import web

from tests.support import tokens
from tests.support.chat import SYSTEM, Harness, Outcome, steps, user
from tests.support.llama import PLAIN_TEXT, LlamaServer
from tests.support.model import CURRENT_VISIT, ModelServer
from tests.support.proxy import Proxy
from tests.support.template import Json

LONG = [SYSTEM, user("Check all the parts."), *steps(12, lines=15)]  # more than 2,048 tokens, less than 8,192
Serve = Callable[..., Harness]


def answers(path: str, body: Callable[[], Json]) -> web.RouteDef:
    async def handle(_: web.Request) -> web.Response:
        return web.json_response(body())

    return web.route("*", path, handle)


def continued(outcome: Outcome) -> bool:
    assert outcome.ok, outcome
    return "## Conversation TOC" in outcome.prompt_text


@pytest.fixture
def serve(start_proxy: Callable[..., Proxy]) -> Iterator[Serve]:
    with ExitStack() as stack:

        def start(server: ModelServer, *flags: object) -> Harness:
            return stack.enter_context(Harness(start_proxy(stack.enter_context(server).url, *flags).url, server))

        yield start


@pytest.mark.parametrize("owner", ["vllm", "sglang"])
def test_an_adapter_has_the_window_of_its_base_model(serve: Serve, owner: str) -> None:
    base = {"id": "base", "owned_by": owner, "parent": None, "max_model_len": 2048}
    cards = [base, base | {"id": "adapter", "parent": "base", "max_model_len": None}]
    harness = serve(ModelServer(2048, "vllm", routes=[answers("/v1/models", lambda: {"data": cards})]))

    outcome = harness.ask(LONG, model="adapter")

    assert continued(outcome)
    assert len(outcome.rounds) == 1
    assert {visit.body["model"] for visit in outcome.visits if visit.path == "/tokenize"} == {"adapter"}


class Ollama(ModelServer):
    """Lists only what is loaded. Another client has left the model loaded with a larger window than ours will be."""

    def __init__(self) -> None:
        self.configured = 2048
        self.loaded = {"other:7b": 65536, "qwen3:latest": 65536}
        super().__init__(1 << 20, "plain", routes=[answers("/api/ps", self.ps), web.post("/api/generate", self.load)])

    def ps(self) -> Json:
        return {"models": [{"name": name, "model": name, "context_length": n} for name, n in self.loaded.items()]}

    async def load(self, _: web.Request) -> web.Response:
        body = CURRENT_VISIT.get().body
        assert "prompt" not in body
        if body["model"] != "qwen3":
            return web.json_response({"error": f"model '{body['model']}' not found"}, status=404)
        self.loaded["qwen3:latest"] = self.configured
        return web.json_response({"done": True, "done_reason": "load"})


@pytest.mark.parametrize("already_loaded", [True, False])
def test_ollama_is_asked_for_the_window_that_it_loads_the_model_with(serve: Serve, already_loaded: bool) -> None:
    ollama = Ollama()
    if not already_loaded:
        ollama.loaded.clear()

    assert continued(serve(ollama).ask(LONG, model="qwen3"))


def test_a_window_that_ollama_has_shrunk_is_noticed_before_it_can_cut_a_prompt(serve: Serve) -> None:
    harness = serve(ollama := Ollama())
    ollama.configured = 8192
    assert not continued(harness.ask(LONG, model="qwen3"))

    ollama.configured = 2048
    assert continued(harness.ask([*LONG, *steps(1, 12, lines=15)], model="qwen3"))


def test_another_models_window_is_never_taken(serve: Serve) -> None:
    outcome = serve(Ollama()).ask(LONG, model="qwen4")

    assert outcome.error["code"] == "window_unknown"
    assert "model 'qwen4' not found" in outcome.error["message"]
    assert not outcome.rounds


def lm_studio(instances: list[Json]) -> ModelServer:
    models = [{"type": "llm", "key": "google/gemma", "loaded_instances": instances, "max_context_length": 262144}]
    unknown = answers("/{route:props|api/ps}", lambda: {"error": "Unexpected endpoint or method."})
    return ModelServer(1 << 20, "plain", routes=[answers("/api/v1/models", lambda: {"models": models}), unknown])


def test_each_of_lm_studios_instances_has_its_own_window(serve: Serve) -> None:
    sizes = {"google/gemma": 8192, "google/gemma:2": 2048}
    harness = serve(lm_studio([{"id": name, "config": {"context_length": size}} for name, size in sizes.items()]))

    assert not continued(harness.ask(LONG, model="google/gemma"))
    assert continued(harness.ask(LONG, model="google/gemma:2"))


def test_a_model_that_lm_studio_has_not_loaded_has_no_window_yet(serve: Serve) -> None:
    harness = serve(lm_studio(instances := []))
    assert "load the model in LM Studio" in harness.ask(LONG, model="google/gemma").error["message"]

    instances.append({"id": "google/gemma", "config": {"context_length": 2048}})
    assert continued(harness.ask(LONG, model="google/gemma"))


class LlamaSwap(ModelServer):
    """Only /upstream/MODEL reaches a server's own routes, and it loads the model. `opaque` has no such routes."""

    def __init__(self) -> None:
        self.windows = {"small": 2048, "org/large": 8192, "opaque": 0}
        self.loads: list[str] = []
        cards = [{"id": name, "owned_by": "llama-swap"} for name in self.windows]
        cards[-1] |= {"context_length": 2048, "meta": {"n_ctx": 2048}}
        routes = [answers("/v1/models", lambda: {"data": cards}), web.route("*", "/upstream/{path:.*}", self.upstream)]
        super().__init__(8192, "plain", routes=routes)

    async def upstream(self, request: web.Request) -> web.Response:
        path = request.match_info["path"]
        name = next((name for name in self.windows if path.startswith(f"{name}/")), "")
        self.loads += [name] if name else []
        window, route = self.windows.get(name), path.removeprefix(name)
        if window and route == "/props":
            return web.json_response({"default_generation_settings": {"n_ctx": window}})
        if window and route == "/apply-template":
            return await self.apply_template(request)
        if window and route == "/tokenize":
            text = CURRENT_VISIT.get().body["content"]
            return web.json_response({"tokens": tokens.unpack(tokens.encode(text))})
        raise web.HTTPNotFound


@pytest.mark.parametrize(("name", "continues"), [("small", True), ("org/large", False)])
def test_llama_swap_is_asked_only_about_the_model_that_is_named(serve: Serve, name: str, continues: bool) -> None:
    outcome = serve(swap := LlamaSwap()).ask(LONG, model=name)

    assert continued(outcome) == continues
    assert set(swap.loads) == {name}
    assert any(visit.path == f"/upstream/{name}/tokenize" and visit.status == 200 for visit in outcome.visits)


def test_llama_swaps_configured_window_serves_where_the_server_behind_it_reports_none(serve: Serve) -> None:
    assert continued(serve(LlamaSwap()).ask(LONG, model="opaque"))


def test_a_name_that_llama_swap_does_not_have_loads_nothing(serve: Serve) -> None:
    harness = serve(swap := LlamaSwap())

    for name in "small/v2", "large", "", "..":
        assert harness.ask(LONG, model=name).error["code"] == "window_unknown"
    assert not swap.loads


class Router(LlamaServer):
    """llama-server in router mode, with room for one model at a time."""

    def command(self) -> list[str]:
        presets = self.home / "models.ini"
        preset = f"model = {self.model}\nchat-template-file = {self.template}\nparallel = 1\nthreads = 1\n"
        presets.write_text(f"[small]\nctx-size = 2048\n{preset}[org/large]\nctx-size = 8192\n{preset}")
        words = ["--models-preset", presets, "--models-max", 1, "--host", "127.0.0.1", "--port", self.port]
        return [self.binary, *map(str, words)]

    def close(self) -> None:
        if self.running:
            self.stop()  # Killed, it would leave its models' servers running.
        super().close()

    def loaded(self) -> list[str]:
        return [each["id"] for each in self.request("/v1/models").json()["data"] if each["status"]["value"] == "loaded"]


def test_each_model_behind_llama_cpps_router_has_its_own_window(start_proxy: Callable[..., Proxy]) -> None:
    history = [SYSTEM, user("Check all the parts."), *steps(4)]
    with Router() as router, Harness(start_proxy(router.url).url, **PLAIN_TEXT) as harness:
        for name, low, high in ("small", 1, 2048), ("org/large", 2048, 8192), ("small", 1, 2048):
            outcome = harness.ask(history, model=name)
            assert outcome.text == "Done", outcome
            assert low < outcome.usage["prompt_tokens"] < high
            assert router.loaded() == [name]

        assert "model 'medium' not found" in harness.ask(history, model="medium").error["message"]
        assert router.loaded() == ["small"]
        assert "exceeds the available context size" not in router.log()
