"""pi, with its real tools, recorded across two continuations and replayed on another day in another folder."""

import dataclasses
import os
import sys
import tempfile
from pathlib import Path

import pytest

from chapters.tapes import file
from tests.harnesses.catalog import CATALOG
from tests.harnesses.install import CACHE, install
from tests.harnesses.run import connected, drive
from tests.harnesses.scenarios import Scenario, tools_of
from tests.harnesses.server import HarnessModel
from tests.support.chat import call, says
from tests.support.proxy import Proxy

PI = CATALOG["pi"]
TEST = """import socket, tempfile, unittest, uuid
from cart import total

class Total(unittest.TestCase):
    def test_total(self):
        with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryDirectory() as folder:
            print(f"order {uuid.uuid4()} from http://127.0.0.1:{server.getsockname()[1]}, saved in {folder}")
        self.assertEqual(total([1, 2]), 3)
"""
RUN_TESTS = "bash", {"command": f"bash -c 'time {sys.executable} -B -m unittest' 2>&1"}
FIRST_STEPS = [
    ("bash", {"command": "pwd && date && ls -l AGENTS.md"}),
    ("write", {"path": "cart.py", "content": "def total(prices):\n    return max(prices)\n"}),
    ("write", {"path": "test_cart.py", "content": TEST}),
    RUN_TESTS,
]
LAST_STEPS = [("edit", {"path": "cart.py", "edits": [{"oldText": "max(", "newText": "sum("}]}), RUN_TESTS]


class Repair(Scenario):
    """Write a test that fails, read logs until the view has continued twice, and then mend the code."""

    def is_main(self, request):
        return "bash" in tools_of(request)

    def play(self, request):
        for name, arguments in self._steps():
            yield says(None, call(f"call{len(self.main):05}", name, **arguments))
        yield says("The total is right now.")

    def _steps(self):
        yield from FIRST_STEPS
        for number in range(3, 60):
            if len(self.tocs) < 2:
                yield "read", {"path": f"logs/{number:02}.log"}
        yield from LAST_STEPS


def run_pi(scenario, url, zone, *flags):
    """pi's last words, the code that it left, and the proxy's exit status and log."""
    harness = dataclasses.replace(PI, environment={**PI.environment, "TZ": zone})
    with tempfile.TemporaryDirectory() as name, Proxy(url, Path(name, "store"), *flags) as proxy:
        drive(harness, connected(harness, proxy.url, Path(name, "home")), scenario, install(PI, CACHE), Path(name))
        code = "".join(path.read_text() for path in Path(name).glob("project/cart.py"))
        return Path(name, "harness.log").read_text(), code, proxy.stop(), proxy.log()


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="installs pi from npm; set CI=true to run it")
def test_a_run_of_pi_replays_with_only_the_ready_masks(tmp_path):
    tape, scenario = tmp_path / "pi.tape", Repair(PI, proxied=True)
    with HarnessModel(scenario.answer, 8192) as model:
        words, code, status, _ = run_pi(scenario, model.url, "WEST+12", "--record", tape)
    assert (status, len(scenario.tocs)) == (0, 2)
    assert "The total is right now." in words and "sum(prices)" in code
    assert b"Ran 1 test in" in file.read(tape)[-1].taped.body

    replayed = run_pi(scenario, model.url, "EAST-14", "--replay", tape, "--mask", "ready")
    assert replayed[:3] == (words, code, 0), replayed[3]

    *_, status, log = run_pi(scenario, model.url, "EAST-14", "--replay", tape)
    assert status == 1 and "'temp-paths'" in log
