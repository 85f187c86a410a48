"""The page while requests keep arriving: nothing typed is lost, answers stay right, and the reader is left alone."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.agent import Agent
from tests.dashboard.test_steering import chapter, open_proposal, press
from tests.support.chat import TOOLS, log_text, says, step, user
from tests.support.model import Reply, fails
from tests.usage.support import reports

ARCHIVE = "Archive and continue"


@pytest.mark.model(window=32768)
def test_typing_outlasts_new_steps_and_a_mistake_and_is_archived_once(proxy, harness, page):
    agent = Agent(harness, steps=6)
    open_proposal(page, proxy)
    first, second = chapter(page, 1), chapter(page, 2)
    press(first, "Split")
    second.get_by_label("Title").fill("The fix")
    second.get_by_label("Last message").fill("1")
    first.get_by_label("Title").click()
    page.keyboard.type("Read")
    agent.work_in_sight(page)
    page.keyboard.type("ing")
    page.get_by_label("Handoff note").fill("Docs are next.")
    press(page, ARCHIVE)
    expect(page.get_by_role("alert")).to_contain_text("m6-m1 is reversed")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("[aria-invalid=true]").get_by_label("Title")).to_have_value("The fix")

    second.get_by_label("Last message").fill("13")
    agent.work()
    press(page, ARCHIVE)
    expect(page.locator(".files strong")).to_contain_text(["m1-m5 Reading", "m6-m13 The fix", "m14-m15", "m16-m17"])
    page.reload()
    expect(page.locator("#page")).to_contain_text("m1-m17 is archived already")
    seen = agent.work().prompt_text
    assert "c1 m1-m5 · Reading" in seen and "Docs are next." in seen
    page.reload()
    expect(first.get_by_label("First message")).to_have_value("18")
    expect(page.get_by_label("Handoff note")).to_have_value("Docs are next.")


@pytest.mark.model(window=8192)
def test_titles_outlast_a_continuation_that_came_first(proxy, harness, page):
    agent = Agent(harness, steps=4)
    open_proposal(page, proxy)
    press(chapter(page, 1), "Split")
    chapter(page, 1).get_by_label("Title").fill("Reading")
    chapter(page, 2).get_by_label("Title").fill("The fix")
    assert any("Conversation TOC" in agent.work(lines=40).prompt_text for _ in range(30))
    agent.work()
    press(page, ARCHIVE)
    expect(page.get_by_role("alert")).to_contain_text("continued meanwhile")
    expect(page.get_by_role("region", name="Your unused titles")).to_contain_text("m1-m3 Reading m4-m9 The fix")
    press(page, "Move to the note")
    press(page, ARCHIVE)
    expect(page.get_by_role("region", name="Receipt")).to_be_visible()
    assert "m4-m9 The fix" in agent.work().prompt_text


def test_requests_leave_focus_selection_clicks_and_the_conversation_alone(proxy, harness, page):
    other, agent = Agent(harness, "Write the docs."), Agent(harness, steps=30)
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto(proxy.link())
    expect(page).to_have_title("Overview · Fix the export. · chapters")
    tab = page.get_by_role("link", name="Model’s view")
    tab.focus()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    agent.work_in_sight(page)
    other.work()
    expect(page.locator("#conversations .item")).to_contain_text(["Fix the export.", "m5"])
    expect(tab).to_be_focused()
    assert page.evaluate("getSelection().toString()") == "Fix the export."

    tab.hover()
    page.mouse.down()
    agent.work_in_sight(page)
    page.mouse.up()
    title = f"View at m{agent.length}:"
    page.locator(".message summary").last.click()
    with harness.open([*other.history, says(), user("More.")], Reply(pace=60)):
        expect(page.locator("header .under-way")).to_be_visible()
        expect(page.locator(".under-way")).not_to_be_in_viewport()  # so it covers nothing
    agent.work_in_sight(page)
    expect(page.locator("#page h2")).to_contain_text(title)
    expect(page.locator(".message[open]")).to_be_in_viewport()
    page.locator(".brand").dispatch_event("click")
    expect(page.locator(".chart")).to_be_visible()
    assert page.evaluate("scrollY") == 0


def test_failures_are_shown_and_an_outage_passes(proxy, harness, model, page):
    agent = Agent(harness, steps=0)
    assert not harness.ask(agent.history, fails(400, "No such model.")).ok
    page.goto(proxy.link())
    expect(page.get_by_role("status")).to_contain_text("1 failed of 1 request since the start · the last one: No such")
    expect(page.locator(".dot.down")).to_be_visible()
    expect(page.get_by_role("region", name="Failed requests")).to_contain_text("No such model.")
    expect(page.get_by_role("region", name="Why the cache missed")).to_contain_text("answered no request")
    expect(page.locator(".tiles")).not_to_contain_text("0.00 s")
    assert "No such model." not in reports(proxy)[-1].line()

    page.route("**/chapters/api/**", lambda route: route.abort())
    page.get_by_role("link", name="Archive").click()
    expect(page.locator("#page")).to_contain_text("when the proxy answers again")
    agent.work()
    page.unroute_all()
    expect(page.locator(".lines")).to_contain_text("Fix the export.")
    expect(page.locator(".dot.shaky")).to_be_visible()


def test_a_bookmark_and_an_original_stay_where_they_led(proxy, harness, page):
    agent = Agent(harness)
    side = [*agent.history, *step(99, log_text("side", 900, "only in the side request"))]
    harness.ask(side, tools=TOOLS[:1])
    agent.work()
    first = reports(proxy)[0]
    for _ in range(245):
        harness.ask(agent.history, stream=False)
    page.goto(proxy.link(f"conversation={first.conversation}&request={first.id}&tab=view"))
    expect(page.locator("#page h2")).to_contain_text("View at m3:")
    page.get_by_role("link", name="Later").click()
    page.locator(".message summary", has_text="stub").click()
    page.get_by_role("link", name="Open the original").click()
    expect(page.locator(".lines")).to_contain_text("only in the side request")


def test_search_counts_every_place_and_lands_on_the_match(proxy, harness, page):
    agent = Agent(harness)
    for _ in range(3):
        agent.work("quokka 0\n" * 20)
    agent.work("\n" * 10_000 + "😀 filler " * 3000 + "commit 3f9a01bc77de" + " filler" * 3000)
    page.goto(proxy.link("query=quokka"))
    expect(page.locator(".tally")).to_have_text("Found in 60 places.")
    expect(page.locator(".hit")).to_have_count(50)
    agent.work()
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".hit")).to_have_count(60)
    expect(page.locator(".hit").last).to_contain_text("m5:20 · Fix the export. · ")

    page.goto(proxy.link("tab=archive"))
    page.get_by_label("Search this conversation").fill("3f9a01bc77de")
    page.keyboard.press("Enter")
    page.locator(".hit").click()
    expect(page.locator(".found mark")).to_have_text("3f9a01bc77de")
    expect(page.locator(".found mark")).to_be_in_viewport()
    heights = {page.locator(f"[data-line='{line}']").bounding_box()["height"] // 4 for line in (9_999, 10_000)}
    assert len(heights) == 1
