"""Starting a proxy takes longer than most of these tests, so a module's tests share one, each under its own API key.

A test with a `model` or `proxy` marker has servers and a store of its own.
"""

from secrets import token_hex

import pytest

from tests.features.steering.talk import Talk
from tests.support.chat import Harness
from tests.support.model import ModelServer
from tests.support.proxy import Proxy


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ModelServer() as model, Proxy(model.url, tmp_path_factory.mktemp("store")) as proxy:
        yield {"model": model, "proxy": proxy}


def chosen(request):
    alone = any(map(request.node.get_closest_marker, ("model", "proxy")))
    name = request.fixturename
    return request.getfixturevalue(name) if alone else request.getfixturevalue("shared")[name]


@pytest.fixture
def model(request):
    return chosen(request)


@pytest.fixture
def proxy(request):
    return chosen(request)


@pytest.fixture
def harness(proxy, model):
    with Harness(proxy.url, model, api_key=token_hex(8)) as client:
        yield client


@pytest.fixture
def talk(harness):
    return Talk(harness)
