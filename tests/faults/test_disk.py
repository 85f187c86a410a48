"""A disk that is full or read-only. What fits goes through, and nothing refers to what was not stored."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.cli.running import report
from tests.server.story import NEEDLE, START, long_history, toc_of
from tests.support.chat import Harness, log_text, says, step, steps, user
from tests.support.proxy import Proxy
from tests.support.store import assert_citations_hold, rows

LARGE = log_text("large", 350, NEEDLE)  # would be deferred, but fits

needs_limits = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")


def limit_files(proxy, size):
    """Any write beyond this many bytes into a file fails. None lifts the limit."""
    process = psutil.Process(proxy.process.pid)
    most = process.rlimit(psutil.RLIMIT_FSIZE)[1]
    process.rlimit(psutil.RLIMIT_FSIZE, (most if size is None else size, most))


def assert_refused(outcome, store):
    assert (outcome.status, outcome.rounds) == (507, []), outcome
    assert str(store) in outcome.error["message"]


@needs_limits
def test_a_full_disk_passes_on_what_fits_and_loses_nothing(harness, proxy, store):
    history = long_history()
    before = harness.ask(history)
    assert toc_of(before)

    limit_files(proxy, 0)
    history += step(50, LARGE)
    assert harness.ask(history).prompt == [*before.prompt, *history[-2:]]
    assert NEEDLE in harness.recall(long_history(), ref="m5")
    assert harness.ask([*START, *step(0, LARGE)]).prompt == [*START, *step(0, LARGE)]
    assert "Nothing was changed" in harness.ask([*history, says("Done."), user("::chapters continue")]).text
    history += steps(10, start=51)
    assert_refused(harness.ask(history), store)

    limit_files(proxy, None)
    assert NEEDLE in harness.recall(history, ref="m63", query="ZEBRA")
    assert report(store, "verify")["ok"]


@needs_limits
def test_wherever_the_disk_fills_the_model_sees_no_reference_that_is_not_stored(harness, proxy, store):
    """Each request finds a little more room than the last, and so fails at a later write, until one succeeds."""
    history, refusals = [*long_history(), *step(50, log_text("huge", 2000))], 0
    harness.ask(START)
    while True:
        limit_files(proxy, (store / "store.db-wal").stat().st_size + refusals * 8192)
        if (outcome := harness.ask(history)).ok:
            break
        assert_refused(outcome, store)
        assert_citations_hold(store)
        refusals += 1
        assert refusals < 100
    proxy.kill()

    assert refusals > 3
    assert "Stored as m63" in outcome.prompt_text
    assert all(f"c{number} " in toc_of(outcome) for number, _ in enumerate(rows(store, "SELECT 1 FROM chapters"), 1))
    assert report(store, "verify")["ok"]
    proxy.start()
    assert harness.ask(history).prompt == outcome.prompt


class Unprivileged(Proxy):
    """File permissions bind it, even when root runs the tests."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        if self.prefix and not (shutil.which("setpriv") and subprocess.call([*self.prefix, "true"]) == 0):
            pytest.skip("root ignores permissions, and cannot give that up here")

    def command(self):
        return [*self.prefix, *super().command()]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_read_only_store_is_served_and_left_alone(model, store, ending):
    history = long_history()
    with Unprivileged(model.url, store) as proxy, Harness(proxy.url, model) as harness:
        before = harness.ask(history)
        getattr(proxy, ending)()
        for path in (store, *store.rglob("*")):
            path.chmod(path.stat().st_mode & 0o555)
        contents = {path: path.read_bytes() for path in store.rglob("*") if path.is_file()}

        proxy.start()
        assert NEEDLE in harness.recall(history, query="ZEBRA")
        history += step(50, LARGE)
        assert harness.ask(history).prompt == [*before.prompt, *history[-2:]]
        assert_refused(harness.ask([*history, *steps(10, start=51)]), store)
    assert {path: path.read_bytes() for path in store.rglob("*") if path.is_file()} == contents
