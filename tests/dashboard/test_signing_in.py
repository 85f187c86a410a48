"""Signing a real browser in, and what that leaves where. The scripted server stands in for another local port."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.chat import SYSTEM, user

expect.set_options(timeout=20_000)

HISTORY = [SYSTEM, user("The launch code is 7741.")]


def expect_signed_out(page):
    expect(page.get_by_text("chapters dashboard")).to_be_visible()
    expect(page.locator("h1")).to_be_hidden()


def expect_signed_in(page):
    expect(page.get_by_role("heading", name="7741")).to_be_visible()
    expect(page.get_by_text("chapters dashboard")).to_be_hidden()


@pytest.mark.proxy(env={"CHAPTERS_KEY": "local"})
def test_the_page_says_how_and_a_link_signs_one_browser_in(proxy, harness, page, browser):
    harness.ask(HISTORY)
    page.goto(f"{proxy.url}/chapters/")
    expect_signed_out(page)
    assert "7741" not in page.content()

    link = proxy.cli("dashboard").stdout.strip()
    page.goto(link)
    expect_signed_in(page)
    assert "ticket" not in page.url
    for address in (f"{proxy.url}/chapters/", link):
        tab = page.context.new_page()
        tab.goto(address)
        expect_signed_in(tab)

    stranger = browser.new_page()
    stranger.goto(link)
    expect_signed_out(stranger)


def test_the_browsers_secret_goes_nowhere_else_and_ends_with_the_proxy(proxy, model, harness, page):
    harness.ask(HISTORY)
    page.goto(proxy.link())
    expect_signed_in(page)
    [secret] = page.evaluate("Object.values(localStorage)")
    assert secret not in proxy.as_owner["authorization"]
    assert not page.context.cookies()

    def opens():
        return httpx.get(f"{proxy.url}/chapters/state.json", headers={"x-api-key": secret}, trust_env=False).is_success

    other = page.context.new_page()
    for server in (model.url, proxy.url):  # the second is the server's page again, at the dashboard's own address
        other.goto(f"{server}/health")
        assert not other.evaluate("() => { try { return localStorage.length } catch { return 0 } }")
    other.close()
    assert secret not in str([visit.headers for visit in model.visits])

    assert opens()
    proxy.restart()
    assert not opens()
    expect_signed_out(page)
    page.goto(proxy.link())
    expect_signed_in(page)
