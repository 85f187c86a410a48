"""The systemd and launchd units in config/. Neither manager runs here, so each unit's own command is run."""

import configparser
import plistlib
import shlex
import subprocess
import sys

import httpx
import pytest

from tests.support.chat import Harness, user
from tests.support.process import ServerProcess, required_program
from tests.support.proxy import CHAPTERS, CHECKOUT, SOURCE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there is no unit for Windows")
UNIT, AGENT = CHECKOUT / "config/chapters.service", CHECKOUT / "config/chapters.plist"


class Service(ServerProcess):
    """A user's account, with `chapters` where `uv tool install` puts it."""

    def __init__(self, upstream):
        super().__init__({"PYTHONPATH": str(SOURCE), "CHAPTERS_UPSTREAM": upstream})
        self.env["CHAPTERS_PORT"] = str(self.port)
        (self.home / "Library/Logs").mkdir(parents=True)
        program = self.home / ".local/bin/chapters"
        program.parent.mkdir(parents=True)
        program.write_text(f'#!/bin/sh\nexec {shlex.join(CHAPTERS)} "$@"\n')
        program.chmod(0o755)


class Systemd(Service):
    def command(self):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(UNIT)
        return [word.replace("%h", str(self.home)) for word in shlex.split(unit["Service"]["ExecStart"])]


class Launchd(Service):
    def command(self):
        return plistlib.loads(AGENT.read_bytes())["ProgramArguments"]

    def log(self):
        return super().log() + (self.home / "Library/Logs/chapters.log").read_text()


@pytest.mark.parametrize("manager", [Systemd, Launchd])
def test_a_unit_starts_the_proxy_which_stops_cleanly(model, manager):
    with manager(model.url) as service, Harness(service.url, model) as harness:
        assert httpx.get(f"{service.url}/chapters/health", timeout=60).json()["status"] == "ok"
        assert harness.ask([user("Hello.")]).ok
        assert service.stop() == 0  # any other status would have it started again
        assert " m1 | prompt" in service.log() and "Stopping" in service.log()
        assert "ticket" not in service.log()


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")
def test_systemd_has_no_complaint(model, tmp_path):
    def complaints(text):
        (tmp_path / UNIT.name).write_text(text)
        done = subprocess.run([*verify, tmp_path / UNIT.name], env=env, capture_output=True, text=True, check=False)
        return done.returncode, done.stderr

    verify = [required_program("systemd-analyze", "SYSTEMD_ANALYZE"), "--user", "verify"]
    account = Service(model.url)
    env = account.env | {"XDG_RUNTIME_DIR": str(tmp_path)}
    try:
        assert complaints(UNIT.read_text()) == (0, "")
        assert "Restrat" in complaints(UNIT.read_text().replace("Restart=", "Restrat="))[1]
    finally:
        account.close()
