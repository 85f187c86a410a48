"""What crosses the proxy at the level of HTTP."""

import pytest
from aiohttp import web

from tests.support.chat import SYSTEM, Harness, user
from tests.support.model import ModelServer

HELLO = [SYSTEM, user("Hello.")]


async def hang_up(request):
    await request.read()
    request.transport.close()
    return web.Response()


async def repeat_headers(request):
    cookies = [("set-cookie", "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT"), ("set-cookie", "b=2")]
    return web.json_response(request.headers.getall("x-trace"), headers=cookies)


class HangsUp(ModelServer):
    async def chat_completions(self, request):
        return await hang_up(request)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/slots/0"])
def test_a_post_that_the_server_read_is_not_sent_again(start_proxy, path):
    with (
        HangsUp(routes=[web.post("/slots/0", hang_up)]) as model,
        Harness(start_proxy(model.url).url, model) as harness,
    ):
        answer = harness.client.post(path, json=harness.body(HELLO))
    assert answer.status_code == 502
    assert [visit.path for visit in model.visits].count(path) == 1


@pytest.mark.model(routes=[web.get("/echo", repeat_headers)])
def test_repeated_headers_cross_in_both_directions(harness):
    answer = harness.client.get("/echo", headers=[("x-trace", "one"), ("x-trace", "two")])
    assert answer.json() == ["one", "two"]
    assert [cookie[:3] for cookie in answer.headers.get_list("set-cookie")] == ["a=1", "b=2"]


def test_no_socket_is_reused_after_a_stream_from_llama_cpp(harness):
    assert harness.ask(HELLO).seen.headers["connection"] == "close"
    assert harness.ask(HELLO, stream=False).seen.headers.get("connection") != "close"
