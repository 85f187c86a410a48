"""What a page from elsewhere can do to the proxy, in a real browser. The scripted server stands in for that site."""

import json

import pytest
from playwright.sync_api import Error

from tests.support.chat import SYSTEM, user

FETCH = "([url, options]) => fetch(url, options).then((answer) => answer.text(), () => 'refused')"
HISTORY = [SYSTEM, user("The launch code is 7741.")]


@pytest.mark.parametrize("host", ["elsewhere.test", "127.0.0.1"])
def test_another_origin_can_neither_read_nor_send_nor_frame(proxy, model, harness, host, page):
    harness.ask(HISTORY)
    page.goto(f"http://{host}:{model.port}/health")
    for path in ("/chapters/api/conversations", "/chapters/state.json", "/metrics"):
        assert page.evaluate(FETCH, [proxy.url + path, {}]) == "refused"

    blind = {"method": "POST", "mode": "no-cors", "body": json.dumps(harness.body(HISTORY))}
    with page.expect_response("**/completions") as sent:
        page.evaluate(FETCH, [f"{proxy.url}/v1/chat/completions", blind])
    assert (sent.value.status, len(model.generations)) == (403, 1)

    page.evaluate(
        """(src) => new Promise((onload) =>
            document.body.append(Object.assign(document.createElement("iframe"), { src, onload })))""",
        f"{proxy.url}/chapters/",
    )
    assert page.frames[1].locator(".brand").count() == 0


def test_a_name_that_is_pointed_at_this_machine_reads_nothing(proxy, harness, page):
    harness.ask(HISTORY)
    for path in ("", "api/conversations"):
        assert page.goto(f"http://elsewhere.test:{proxy.port}/chapters/{path}").status == 403
        assert "7741" not in page.content()


def test_the_page_itself_can_neither_make_markup_nor_call_out(proxy, model, page):
    page.goto(f"{proxy.url}/chapters/")
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>bold</b>'")
    assert page.evaluate(FETCH, [f"{model.url}/health", {"mode": "no-cors"}]) == "refused"
    assert not model.visits


@pytest.mark.proxy(env={"CHAPTERS_KEY": "local"})
def test_an_allowed_origin_calls_the_model_and_reads_nothing_else(proxy, model, harness, page):
    proxy.env["CHAPTERS_ALLOWED_ORIGINS"] = f"http://chat.test:{model.port}"
    proxy.restart()
    url, headers = f"{proxy.url}/v1/chat/completions", {"authorization": "Bearer local"}
    call = {"method": "POST", "headers": headers, "body": json.dumps(harness.body(HISTORY))}
    page.goto(f"http://chat.test:{model.port}/health")
    assert "[DONE]" in page.evaluate(FETCH, [url, call])
    assert "needs its key" in page.evaluate(FETCH, [url, call | {"headers": {}}])
    assert page.evaluate(FETCH, [f"{proxy.url}/metrics", {"headers": headers}]) == "refused"
    assert page.evaluate(FETCH, [f"{proxy.url}/chapters/api/conversations", {"headers": proxy.as_owner}]) == "refused"

    page.goto(f"http://elsewhere.test:{model.port}/health")
    assert page.evaluate(FETCH, [url, call]) == "refused"
    assert len(model.generations) == 1
