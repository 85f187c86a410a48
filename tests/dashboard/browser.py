import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, sync_playwright

from tests.support.process import INHERITED

# The tests' own hosts all lead to loopback, and every other name leads nowhere.
RESOLVER = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """Without one on PATH the test is skipped, except in CI, where it fails."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, sync_playwright() as playwright:
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | {"HOME": home}
        yield (
            browser := playwright.chromium.launch(executable_path=path, env=env, args=[RESOLVER, "--no-proxy-server"])
        )
        browser.close()
