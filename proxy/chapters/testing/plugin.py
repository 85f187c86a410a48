"""The pytest plugin. Every suite on the machine loads this, so it imports the rest only for a test that has a tape."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from chapters.testing.fixture import Tape

_TAPE = pytest.StashKey["Tape"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("chapters").addoption(
        "--tape-mode",
        choices=("replay", "record", "extend"),
        default="replay",
        help="What the tape fixture does: replay (the default), record afresh, or extend a tape with what it lacks.",
    )
    parser.addini("tape_masks", "Text that may differ in a replay: ready masks or regular expressions.", "linelist")
    parser.addini("tape_keep", "Values that look like secrets, and that a recording keeps as they are.", "linelist")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tape(masks, keep): more masks, or values to keep, for this test's tape")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """Fail a test that had a miss, even if the code under test caught the error."""
    __tracebackhide__ = True
    opened = item.stash.get(_TAPE, None)
    try:
        yield
        if opened:
            opened.passed()
    finally:
        if opened:
            opened.report()


@pytest.fixture(scope="session")
def _tape_loop() -> Iterator["BlockingPortal"]:
    """An event loop in a thread of its own, so that sync and async tests alike can call a tape."""
    from anyio.from_thread import start_blocking_portal

    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture
def tape(request: pytest.FixtureRequest, _tape_loop: "BlockingPortal") -> Iterator["Tape"]:
    """A model server at `tape.base_url` that answers from this test's tape. `--tape-mode record` makes the tape."""
    from chapters.testing.fixture import tape_for

    with tape_for(request.node, _tape_loop) as opened:
        request.node.stash[_TAPE] = opened
        yield opened
    del request.node.stash[_TAPE]
    opened.report()  # other fixtures may have used it since the test ended
