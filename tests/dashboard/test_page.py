import json

import pytest
from playwright.sync_api import expect

from tests.dashboard.story import NEEDLE, REQUESTS
from tests.support.chat import SYSTEM, says, steps, system, user
from tests.support.model import Reply
from tests.support.template import text_of
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING, get, metrics

expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"


def test_the_chart_marks_what_the_metrics_count(told, page):
    proxy, _ = told
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(proxy.link().replace("/#", "#"))

    counted = metrics(proxy)
    expect(page.locator("h1")).to_have_text(REQUESTS[0])
    expect(page.locator(".branch")).to_have_count(1)
    for mark in ("continuation", "deferral", "recall"):
        assert counted[f"{mark}s_total"]
        expect(page.locator(f".chart path.{mark}")).to_have_count(int(counted[f"{mark}s_total"]))
    expect(page.get_by_label("Why it was continued")).to_contain_text("The window was")
    page.locator(".chart a:has(path.miss) .column").hover(force=True)
    expect(page.locator(".readout")).to_contain_text("the system prompt changed at line 2")
    expect(page.locator(".evidence")).to_contain_text("+ Git branch: fix-export")
    page.locator(".causes li", has_text="System prompt changed").get_by_role("link").click()
    expect(page.locator(".chart .chosen path.miss")).to_have_count(1)
    expect(page.locator(".tile", has_text="Saved by the cache")).to_contain_text("estimated at 100 tokens/s")
    assert all(url.startswith(proxy.url) for url in asked)


def test_the_models_view_is_what_the_server_got(told, page):
    proxy, model = told
    page.goto(proxy.link("tab=view"))
    seen = model.generations[-1]
    expect(page.locator(".message")).to_have_count(len(seen.messages) + 2)

    prompt, tools, added, *messages = page.locator(".message pre").all_text_contents()
    assert prompt == text_of(seen.messages[0])
    assert [*json.loads(tools), *({"type": "function", "function": f} for f in json.loads(added))] == seen.body["tools"]
    assert messages[0].startswith("## Conversation TOC")
    for shown, sent in zip(messages, seen.messages[1:], strict=True):
        assert shown.startswith(text_of(sent)) if sent["role"] == "assistant" else shown == text_of(sent)


@pytest.mark.parametrize("box", ["Search all conversations", "Search this conversation"])
def test_a_search_leads_to_the_line_in_a_deferred_result(told, box, page):
    page.goto(told[0].link("tab=archive"))
    expect(page.locator(".lines")).to_contain_text("chapter: c1")
    page.get_by_label(box).fill("vat_rate overflows")
    page.get_by_label(box).press("Enter")
    page.locator(".hit").first.click()
    expect(page.locator(".found")).to_have_text(NEEDLE)
    expect(page.locator(".found")).to_be_in_viewport()


def test_nothing_overflows_a_phone_and_dark_is_dark(told, page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for tab, content in (("", ".chart svg"), ("view", ".message"), ("archive", ".lines"), ("continue", ".tick")):
        page.goto(told[0].link(f"tab={tab}"))
        page.wait_for_selector(content)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 21, 22)")


def test_the_page_follows_a_request_from_prefill_to_its_bar(proxy, harness, page):
    page.goto(proxy.link())
    expect(page.locator("main")).to_contain_text("No conversations yet")
    slow = Reply(pace=60, extra={"prompt_progress": {"processed": 2048, "total": 5000}})
    with harness.open(OPENING, slow, return_progress=True):
        expect(page.locator(".under-way")).to_contain_text("2,048 of 5,000 tokens")
    harness.ask(OPENING + NEXT_STEP)
    expect(page.locator(".chart a")).to_have_count(2)
    proxy.kill()
    expect(page.get_by_role("status")).to_contain_text("not answering")


def test_markup_in_a_conversation_stays_text(proxy, harness, page):
    history = [LONG_SYSTEM, user(f"{MARKUP} \ud83d"), *steps(1)]
    harness.ask(history, model=MARKUP)
    harness.ask([system(MARKUP), *history[1:], says(MARKUP), user("Go on.")], model=MARKUP)
    for place, holder in (
        ("", ".evidence"),
        ("tab=view", ".excerpt"),
        ("tab=archive", ".lines"),
        ("query=bold", ".hit"),
    ):
        page.goto(proxy.link(place))
        expect(page.locator(holder).first).to_contain_text(MARKUP)
        expect(page.locator("b, img[src=x]")).to_have_count(0)
    expect(page).to_have_title("Matches for bold · chapters")


def test_the_pages_of_a_long_text_add_up_to_it(proxy, harness):
    text = "é" * 50_000 + "\nthe middle\n" + "x" * 50_000
    harness.ask([SYSTEM, user("Read."), steps(1)[0], steps(1)[1] | {"content": text}])
    path = f"/chapters/api/conversations/{get(proxy, '/chapters/api/conversations').json()['conversations'][0]['id']}"
    [artifact] = get(proxy, f"{path}/contents").json()["artifacts"]

    def read(**place):
        return get(proxy, f"{path}/text", params={"ref": artifact["ref"], **place}).json()

    assert "".join(read(page=page)["text"] for page in range(1, read()["pages"] + 1)) == text
    assert "the middle" in read(line=2)["text"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("static/..%2Fapi.py", 400),
        ("api/conversations/nobody", 404),
        ("api/requests/99999/view", 404),
        (f"api/requests/{'9' * 30}/view", 400),
        ("api/search?query=/(/", 400),
    ],
)
def test_a_bad_address_gets_a_reason(told, path, status):
    answer = get(told[0], f"/chapters/{path}")
    assert (answer.status_code, bool(answer.json()["error"]["message"])) == (status, True)
