"""Run one installed harness through its scenario, in a home and a project of its own."""

import contextlib
import dataclasses
import json
import os
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from chapters.cli.commands.connect import settings_for
from chapters.harnesses.base import Setup
from tests.harnesses.catalog import Harness
from tests.harnesses.scenarios import Scenario, scenario_for
from tests.harnesses.server import HarnessModel
from tests.support.model import Visit
from tests.support.process import INHERITED
from tests.support.proxy import Proxy

MODEL = "local-model"
UNLIMITED_WINDOW = 5_000_000
TIME_LIMIT_SECONDS = 600
# So that the harness meets the empty events that a slow prefill brings.
EAGER_KEEPALIVE = {"CHAPTERS_KEEPALIVE_SECONDS": "0.02"}
GIT_IDENTITY = {
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


@dataclass(frozen=True)
class Result:
    problems: list[str]
    requests: int
    first_prompt: int
    largest_prompt: int
    continuations: int
    recalls: int


def run(harness: Harness, path: list[Path], folder: Path, window: int | None) -> Result:
    """Run through the proxy to a server with this `window`; given None, straight to a server with no real limit.

    `folder` is left holding the harness's output, the proxy's log and store, and every request for a reply.
    """
    scenario = scenario_for(harness, proxied=window is not None)
    folder.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(HarnessModel(scenario.answer, window or UNLIMITED_WINDOW))
        url = model.url
        if window is not None:
            settings = EAGER_KEEPALIVE | dict(harness.proxy_environment)
            proxy = stack.enter_context(Proxy(model.url, folder / "store", env=settings))
            stack.callback(lambda: (folder / "proxy.log").write_text(proxy.log(), encoding="utf-8"))
            url = proxy.url
        status = launch(harness, settings_for(harness.name, url, MODEL), scenario, path, folder)
    _save(model.generations, folder / "requests")

    scenario.expect(status is not None, f"the harness was still running after {TIME_LIMIT_SECONDS} s")
    scenario.expect(not status, f"the harness exited with {status}")
    for visit in model.generations:
        scenario.expect(visit.status == 200, f"the server answered {visit.path} with {visit.status}")
    sizes = [visit.prompt_tokens for visit in scenario.main] or [0]
    return Result(
        scenario.verdict(), len(model.generations), sizes[0], max(sizes), len(scenario.tocs), scenario.recalls
    )


def launch(harness: Harness, setup: Setup, scenario: Scenario, path: list[Path], folder: Path) -> int | None:
    """The harness's exit status, or None if it ran out of time."""
    home, project = folder / "home", folder / "project"
    home.mkdir()
    for name, content in setup.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(content, encoding="utf-8")
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= {"HOME": str(home), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1", **GIT_IDENTITY, **harness.environment}
    environment["PATH"] = os.pathsep.join([*map(str, path), environment["PATH"]])

    project.mkdir()
    scenario.prepare(project)
    for words in (["init"], ["add", "."], ["commit", "--message", "Add the logs"]):
        subprocess.run(["git", *words], cwd=project, env=environment, capture_output=True, check=True)

    command = harness.headless.format(command=setup.command, task=shlex.quote(scenario.task))
    with (
        (folder / "harness.log").open("wb") as log,
        subprocess.Popen(
            ["sh", "-c", dataclasses.replace(setup, command=command).shell()],
            cwd=project,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            process.communicate(scenario.typed().encode(), timeout=TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # Some harnesses leave background processes behind.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode


def _save(visits: list[Visit], folder: Path) -> None:
    folder.mkdir()
    for number, visit in enumerate(visits):
        record = {"path": visit.path, "query": dict(visit.query), "headers": dict(visit.headers), "body": visit.body}
        (folder / f"{number:03}.json").write_text(json.dumps(record, indent=1))
