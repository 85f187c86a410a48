import pytest

from tests.dashboard import story
from tests.dashboard.browser import chromium
from tests.support.chat import Harness
from tests.support.model import ModelServer
from tests.support.proxy import Proxy


@pytest.fixture
def browser():
    """Name this, or `page`, last: Playwright holds the thread's event loop, and no ModelServer can start after it."""
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A test fails if its page throws."""
    errors = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: errors.append(error))
        yield opened
    assert not errors


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    """A proxy that has served the story, and its model. Tests only read from it."""
    with (
        ModelServer(window=story.WINDOW) as model,
        Proxy(model.url, tmp_path_factory.mktemp("store")) as proxy,
        Harness(proxy.url, model) as harness,
    ):
        story.tell(harness)
        yield proxy, model
