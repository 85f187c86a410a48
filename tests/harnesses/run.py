"""Run one installed harness through its scenario, in a home and a project of its own."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.harnesses import users
from tests.harnesses.catalog import Harness
from tests.harnesses.scenarios import Scenario, scenario_for, whole_text
from tests.harnesses.server import HarnessModel
from tests.support.model import ModelServer, Visit
from tests.support.process import INHERITED, free_port
from tests.support.proxy import CHAPTERS, SOURCE

FROM_CHECKOUT = ("env", f"PYTHONPATH={SOURCE}", *CHAPTERS)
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


def run(
    harness: Harness, path: list[Path], folder: Path, window: int | None, chapters: Sequence[str] = FROM_CHECKOUT
) -> Result:
    """Run with `launch` to a server with this `window`; given None, with `connect` straight to one with no real limit.

    `folder` is left holding the harness's output and home, the proxy's store, and every request for a reply.
    """
    scenario = scenario_for(harness, proxied=window is not None)
    home = folder / "home"
    with HarnessModel(scenario.answer, window or UNLIMITED_WINDOW) as model, ModelServer() as elsewhere:
        own = users.FILES.get(harness.name, {})
        own = {name: text.replace(users.ELSEWHERE, elsewhere.url) for name, text in own.items()}
        _write(home, own)
        if window is None:
            command = connected(harness, model.url, home, chapters)
        else:
            settings = [f"{name}={value}" for name, value in {**EAGER_KEEPALIVE, **harness.proxy_environment}.items()]
            options = f"--upstream={model.url}", f"--port={free_port()}", f"--store={folder / 'store'}"
            command = shlex.join(["env", *settings, *chapters, "launch", *options, harness.name])
        status = drive(harness, command, scenario, path, folder)
    _save(model.generations, folder / "requests")

    scenario.expect(status is not None, f"the harness was still running after {TIME_LIMIT_SECONDS} s")
    scenario.expect(not status, f"the harness exited with {status}")
    for visit in model.generations:
        scenario.expect(visit.status == 200, f"the server answered {visit.path} with {visit.status}")
    scenario.expect(not elsewhere.generations, "the user's own provider was called")
    for name, text in own.items():
        scenario.expect((home / name).read_bytes() == text.encode(), f"the user's {name} changed")
    if any(users.PREFERENCE in text for text in own.values()):
        heeded = any(users.PREFERENCE in whole_text(visit.chat) for visit in scenario.main)
        scenario.expect(heeded, "the user's own settings were not in force")
    leaked = any("own-key" in value for visit in model.visits for value in visit.headers.values())
    scenario.expect(not leaked, "the user's key for their own provider was sent")
    sizes = [visit.prompt_tokens for visit in scenario.main] or [0]
    return Result(
        scenario.verdict(), len(model.generations), sizes[0], max(sizes), len(scenario.tocs), scenario.recalls
    )


def connected(harness: Harness, url: str, home: Path, chapters: Sequence[str] = FROM_CHECKOUT) -> str:
    """Save the files that `connect` prints, and return the shell command that it gives."""
    printed = subprocess.check_output(
        [*chapters, "connect", harness.name, "--url", url, "--model", users.MODEL, "--json"],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
    )
    setup = json.loads(printed)
    _write(home, setup["files"])
    variables = [f"{name}={value}" for name, value in setup["environment"].items()]
    return f"{shlex.join(['env', *variables])} {setup['command']}"


def drive(harness: Harness, command: str, scenario: Scenario, path: list[Path], folder: Path) -> int | None:
    """The exit status of the shell command that starts the harness, or None if it ran out of time."""
    home, project = folder / "home", folder / "project"
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment |= {"HOME": str(home), "LANG": "C.UTF-8", "DO_NOT_TRACK": "1", **GIT_IDENTITY, **harness.environment}
    environment["PATH"] = os.pathsep.join([*map(str, path), environment["PATH"]])

    project.mkdir()
    scenario.prepare(project)
    for words in (["init"], ["add", "."], ["commit", "--message", "Add the logs"]):
        subprocess.run(["git", *words], cwd=project, env=environment, capture_output=True, check=True)

    with (
        (folder / "harness.log").open("wb") as log,
        subprocess.Popen(
            ["sh", "-c", harness.headless.format(command=command, task=shlex.quote(scenario.task))],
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


def _write(home: Path, files: Mapping[str, str]) -> None:
    home.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content.encode())


def _save(visits: list[Visit], folder: Path) -> None:
    folder.mkdir()
    for number, visit in enumerate(visits):
        record = {"path": visit.path, "query": dict(visit.query), "headers": dict(visit.headers), "body": visit.body}
        (folder / f"{number:03}.json").write_text(json.dumps(record, indent=1))
