"""Fixtures. `harness` is the usual one: it talks through `proxy` to the scripted `model`.

Markers configure them: `@pytest.mark.model(window=4096, flavour="plain")`, `@pytest.mark.proxy("--window", 4096)`,
`@pytest.mark.llama(model="hybrid")`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.support.chat import Harness
from tests.support.llama import PLAIN_TEXT, LlamaServer
from tests.support.model import ModelServer
from tests.support.process import ServerProcess
from tests.support.proxy import Proxy


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "model(**options): options for the scripted ModelServer")
    config.addinivalue_line("markers", "proxy(*flags, env): flags and environment for `chapters serve`")
    config.addinivalue_line("markers", "llama(**options): options for the real LlamaServer")


def marked(request: pytest.FixtureRequest, name: str) -> pytest.Mark:
    return request.node.get_closest_marker(name) or getattr(pytest.mark, name).mark


def print_log(server: ServerProcess) -> None:
    """pytest shows this when the test has failed."""
    print(f"{type(server).__name__} log:\n{server.log()[-8000:]}")


@pytest.fixture
def store(tmp_path: Path) -> Path:
    return tmp_path / "store"


@pytest.fixture
def model(request: pytest.FixtureRequest) -> Iterator[ModelServer]:
    with ModelServer(**marked(request, "model").kwargs) as server:
        yield server


@pytest.fixture
def llama(request: pytest.FixtureRequest) -> Iterator[LlamaServer]:
    with LlamaServer(**marked(request, "llama").kwargs) as server:
        yield server
        print_log(server)


@pytest.fixture
def start_proxy(store: Path) -> Iterator[Callable[..., Proxy]]:
    """`start_proxy(upstream, *flags, env=..., store=...)` starts a proxy that lasts until the test ends."""
    with contextlib.ExitStack() as stack:

        def start(upstream: str, *flags: object, store: Path = store, **options: Any) -> Proxy:
            started = stack.enter_context(Proxy(upstream, store, *flags, **options))
            stack.callback(print_log, started)
            return started

        yield start


@pytest.fixture
def proxy(request: pytest.FixtureRequest, model: ModelServer, start_proxy: Callable[..., Proxy]) -> Proxy:
    mark = marked(request, "proxy")
    return start_proxy(model.url, *mark.args, **mark.kwargs)


@pytest.fixture
def harness(proxy: Proxy, model: ModelServer) -> Iterator[Harness]:
    with Harness(proxy.url, model, api_key=model.api_key or "local") as client:
        yield client


@pytest.fixture
def llama_proxy(request: pytest.FixtureRequest, llama: LlamaServer, start_proxy: Callable[..., Proxy]) -> Proxy:
    mark = marked(request, "proxy")
    return start_proxy(llama.url, *mark.args, **mark.kwargs)


@pytest.fixture
def llama_harness(llama_proxy: Proxy) -> Iterator[Harness]:
    """The model says "Done" unless a request's fields force something else."""
    with Harness(llama_proxy.url, **PLAIN_TEXT) as client:
        yield client
