"""Photographs the dashboard, light and dark, wide and narrow: `python -m tests.dashboard.screenshots DIR`."""

import json
import sys
import tempfile
from itertools import product
from pathlib import Path

from tests.dashboard import story
from tests.dashboard.browser import chromium
from tests.support.chat import Harness
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

TABS = {"Overview": ".chart svg", "Model’s view": ".message", "Archive": ".lines"}
TABS |= {"Threads": ".entry", "Continue": ".tick", "Rules": ".entry pre"}


def steer(proxy: Proxy) -> None:
    name = json.loads(proxy.cli("status", "--json").stdout)["last_request"]["conversation"]
    proxy.cli("steer", name, "tag", "export", "m1-m49", "keywords=invoice,vat", "why=Fixed", "next=Backfill March")
    proxy.cli("steer", name, "tag", "tests", "m51-m97")
    proxy.cli("steer", name, "load", "tests")
    rule = json.loads(proxy.cli("rule", "add", "Run the tests before each commit.", "--json").stdout)
    proxy.cli("rule", "approve", rule["id"])
    proxy.cli("rule", "add", "Never touch the billing tables.\nAsk first.", "--category", "safety")


def main(folder: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as store,
        ModelServer(window=story.WINDOW) as model,
        Proxy(model.url, Path(store)) as proxy,
        Harness(proxy.url, model) as harness,
        chromium() as browser,
    ):
        story.tell(harness)
        steer(proxy)
        for scheme, (width, height) in product(("light", "dark"), ((1280, 950), (390, 1500))):
            page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": height})
            page.goto(proxy.link())
            for number, (tab, content) in enumerate(TABS.items(), 1):
                page.get_by_role("link", name=tab).first.click()
                page.wait_for_selector(content)
                page.screenshot(path=folder / f"{scheme}-{width}-{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
