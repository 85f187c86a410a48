"""Continuing, rules and threads from the page, each followed to what the model sees next."""

import hashlib
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_page import MARKUP
from tests.features.steering.talk import Talk
from tests.support.chat import SYSTEM, log_text, result, says, steps, user

pytestmark = pytest.mark.model(window=32768)

LARGE = log_text("large", 120, "the needle in the large result")
# m1 is the request; each step is a call and its result, so the results are m3, m5, ... m13.
HISTORY = [
    SYSTEM,
    user("Fix the export."),
    *steps(1, lines=10)[:1],
    result("call0", LARGE),
    *steps(5, start=1, lines=10),
]


def open_proposal(page, proxy):
    page.goto(proxy.link())
    page.get_by_role("link", name="Continue").click()
    expect(page.get_by_role("group")).to_have_count(1)


def chapter(page, number):
    return page.get_by_role("group", name=f"Chapter {number}")


def press(within, name):
    within.get_by_role("button", name=name).click()


def add_rule(proxy, text, *flags):
    return json.loads(proxy.cli("rule", "add", text, *flags, "--json").stdout)


def test_an_edited_proposal_becomes_the_next_requests_view(proxy, harness, page):
    harness.play(HISTORY)
    open_proposal(page, proxy)
    first, second = chapter(page, 1), chapter(page, 2)
    expect(first.get_by_label("Title")).to_have_value("Fix the export.")
    expect(first.locator(".tick")).to_have_count(6)
    press(first, "Split")
    expect(first.get_by_label("Title")).to_have_value("")  # it described the old range
    press(second, "Split")
    first.get_by_label("Title").fill("Reading the log")
    first.get_by_label("Title").press("Enter")
    first.get_by_label("Summary").fill("The VAT column overflows")
    first.get_by_role("checkbox", name="m3 ").check()
    second.get_by_label("Title").fill("The fix")
    chapter(page, 3).get_by_label("Title").fill("make | tee")
    press(second, "Merge with next")
    page.get_by_label("Handoff note").fill("Docs are next.")
    press(page, "Archive and continue")

    expect(page.get_by_role("region", name="Receipt")).to_contain_text("tokens before")
    one, one_sha, two, two_sha = page.locator(".files code").all_text_contents()
    for path, shown in ((one, one_sha), (two, two_sha)):
        assert shown == f"sha256 {hashlib.sha256(Path(path).read_bytes()).hexdigest()}"
    assert LARGE in Path(one).read_text(encoding="utf-8")
    seen = harness.ask([*HISTORY, says("Done."), user("Go on.")]).prompt_text
    assert "c1 m1-m5 · Reading the log · The VAT column overflows" in seen
    assert "c2 m6-m13 · The fix; make | tee" in seen
    assert "Docs are next." in seen and "the needle" not in seen


def test_a_refusal_is_shown_with_its_numbers_and_loses_nothing(proxy, harness, page):
    harness.play(HISTORY)
    open_proposal(page, proxy)
    first, second, note = chapter(page, 1), chapter(page, 2), page.get_by_label("Handoff note")
    press(first, "Split")
    first.get_by_label("Title").fill(MARKUP)
    first.get_by_role("checkbox", name="m3 ").check()
    note.fill("Docs are next.")
    for box, wrong, reason in (
        (second.get_by_label("First message"), "8", "gap: m6-m7 is in none"),
        (second.get_by_label("First message"), "4", "overlap: m4-m5"),
        (first.get_by_label("Last message"), "4", "inside the step m4-m5"),
        (second.get_by_label("Summary"), "x" * 241, "241 characters, and may have 240"),
        (note, "word " * 9000, "this window leaves"),
    ):
        right = box.input_value()
        box.fill(wrong)
        press(page, "Archive and continue")
        expect(page.get_by_role("alert")).to_contain_text(reason)
        expect(box).to_have_value(wrong)
        box.fill(right)

    longer = [*HISTORY, *steps(1, start=6, lines=10)]
    assert "Conversation TOC" not in harness.ask(longer).prompt_text
    page.get_by_role("link", name="Threads").click()
    page.get_by_role("link", name="Continue").click()
    expect(chapter(page, 3).get_by_label("Last message")).to_have_value("15")
    expect(first.get_by_role("checkbox", name="m3 ")).to_be_checked()
    press(page, "Archive and continue")
    expect(page.locator(".files li")).to_have_count(3)
    seen = harness.ask([*longer, says("Done."), user("Go on.")]).prompt_text
    assert "<b>bold</b>" in seen and "Docs are next." in seen


@pytest.mark.proxy(env={"CHAPTERS_RULES_TOKENS": "100"})
def test_a_rule_reaches_the_model_only_between_approve_and_revoke(proxy, harness, page):
    proxy.cli("rule", "approve", add_rule(proxy, "Use tabs.")["id"])
    rule = add_rule(proxy, f"Never touch billing.\u202e\n{MARKUP}", "--category", "safety")
    long = add_rule(proxy, "word " * 200)
    page.goto(proxy.link())
    page.get_by_role("link", name="Rules 2 waiting").click()
    expect(page.locator(".entry .badge")).to_have_text(["waiting", "waiting", "approved"])
    row, too_long = page.locator(".entry").nth(0), page.locator(".entry").nth(1)
    expect(row).to_contain_text(f"no project · safety · by a person · from this machine · {rule['tokens']} tokens")
    assert row.locator("pre").text_content() == f"Never touch billing.U+202E\n{MARKUP}"
    assert "billing" not in harness.ask([SYSTEM, user("One.")]).prompt_text

    with page.expect_request(f"**/rules/{rule['sha']}/approve"):
        press(row, "Approve")
    expect(page.get_by_role("link", name="Rules 1 waiting")).to_be_visible()
    assert "Never touch billing." in harness.ask([SYSTEM, user("Two.")]).prompt_text
    press(too_long, "Approve")
    expect(too_long.get_by_role("alert")).to_contain_text(f"{long['id']} {long['tokens']}")

    press(row, "Revoke")
    expect(row.locator(".badge")).to_have_text("revoked")
    assert "billing" not in harness.ask([SYSTEM, user("Three.")]).prompt_text
    proxy.cli("rule", "revoke", long["id"])
    expect(page.locator(".entry .badge")).to_have_text(["revoked", "revoked", "approved"])
    expect(page.locator("#rules")).to_have_text("Rules")


def test_threads_are_listed_and_lead_to_their_messages(proxy, harness, page):
    talk = Talk(harness)
    talk.work("Fix the parser.")
    talk.command('save parser keywords=quotes why="Blocked on review" next="Add tests"')
    talk.work("Write the docs.")
    talk.command("save docs")
    talk.command("load docs")
    page.goto(proxy.link("tab=threads"))
    expect(page.locator(".entry .badge")).to_have_text(["put down", "active"])
    expect(page.locator(".entry").first).to_contain_text("Keywords: quotesWhy: Blocked on reviewNext: Add tests")
    proxy.cli("steer", talk.id, "rename", "docs", "manual")
    expect(page.locator(".entry strong")).to_have_text(["parser", "manual"])
    page.get_by_role("link", name="m1-m6").click()
    expect(page.locator(".lines")).to_contain_text("Fix the parser.")
