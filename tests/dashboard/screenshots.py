"""Photographs the dashboard, light and dark, wide and narrow: `python -m tests.dashboard.screenshots DIR`."""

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


def main(folder: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as store,
        ModelServer(window=story.WINDOW) as model,
        Proxy(model.url, Path(store)) as proxy,
        Harness(proxy.url, model) as harness,
        chromium() as browser,
    ):
        story.tell(harness)
        for scheme, (width, height) in product(("light", "dark"), ((1280, 950), (390, 1500))):
            page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": height})
            page.goto(f"{proxy.url}/chapters/")
            for number, (tab, content) in enumerate(TABS.items(), 1):
                page.get_by_role("link", name=tab).click()
                page.wait_for_selector(content)
                page.screenshot(path=folder / f"{scheme}-{width}-{number}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
