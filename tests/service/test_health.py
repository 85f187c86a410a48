"""`/chapters/health`, as a supervisor or a script asks it: with no key and no token."""

import httpx
import pytest

from tests.support.chat import Harness, user
from tests.support.model import ModelServer


@pytest.mark.parametrize("key", ["", "a-dummy-key"])
def test_health_is_the_same_whatever_the_proxy_holds_and_whether_or_not_the_server_is_up(start_proxy, key):
    def health():
        answer = httpx.get(f"{proxy.url}/chapters/health")
        return answer.status_code, answer.json(), answer.headers["cache-control"]

    expected = 200, {"service": "chapters", "status": "ok"}, "no-store"
    with ModelServer() as model:
        proxy = start_proxy(model.url, env={"CHAPTERS_KEY": key})
        assert health() == expected
        assert not model.visits
        with Harness(proxy.url, model, api_key=key or "local") as harness:
            assert harness.ask([user("Hello")]).ok
        assert health() == expected
    with Harness(proxy.url, api_key=key or "local") as harness:
        assert harness.ask([user("Hello again")]).status == 502
    assert health() == expected
    assert httpx.head(f"{proxy.url}/chapters/health").status_code == 200
