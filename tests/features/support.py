"""Machines that share a project, and a real git server for them."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from typing import Self

import pytest

from chapters.features import importing
from chapters.features.sharing import link, state
from chapters.features.sharing.sync import Synced, sync
from chapters.features.transcripts import reader
from chapters.recall.references import load_past
from chapters.recall.tool import Recall
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.window.context import TokenCounter
from tests.support.chat import says, step, user
from tests.support.process import free_port
from tests.support.template import Json

PROJECT = "shop"
BRANCH = f"chapters/{PROJECT}"
TOKEN = "dummy0token0for0tests"


def work(request: str, output: str = "All checks passed.") -> list[Json]:
    return [user(request), *step(1, output), says("That is done.")]


class Machine:
    """One store, driven in this process."""

    def __init__(self, root: Path) -> None:
        self.store = Store(root)

    def hold(self, messages: list[Json], key: str = "local", project: str = PROJECT, **settings: int) -> str:
        """Store a conversation, all of it in chapters."""
        [transcript] = reader.read(Path("transcript"), BytesIO(json.dumps(messages).encode()))
        chosen = Settings(project=project, **settings)
        return importing.add(self.store, chosen, transcript, self.store.owner(key)).conversation

    def join(self, url: object, token: str = "", keys: tuple[str, ...] = ()) -> Self:
        link.create(self.store, PROJECT, str(url), token, [self.store.owner(key) for key in keys])
        return self

    @property
    def link(self) -> link.Link:
        return link.require(self.store, PROJECT)[0]

    @property
    def state(self) -> state.State:
        return state.states(self.store, PROJECT)[0]

    def sync(self, rebuild: bool = False) -> Synced:
        return sync(self.link, rebuild)

    def recall(self, conversation: str, tokens: int = 2000, **arguments: str) -> str:
        return Recall(load_past(self.store, conversation), TokenCounter(), tokens).answer_call(arguments)

    def ask(self, key: str = "local", project: str = PROJECT, **arguments: str) -> str:
        """Recall from a conversation that has only just begun."""
        return self.recall(self.hold([user("Hello.")], key, project), **arguments)


def git(folder: Path, *words: object, data: bytes | None = None) -> bytes:
    if not shutil.which("git"):
        pytest.skip("needs git")
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    command = ["git", *identity, "-C", str(folder), *map(str, words)]
    return subprocess.run(command, input=data, env=_git_environment(), capture_output=True, check=True).stdout


def bare(path: Path) -> Path:
    git(path.parent, "init", "--bare", path)
    return path


def every_object(repository: Path) -> bytes:
    """Blobs, trees and commits, whether or not anything refers to them."""
    return git(repository, "cat-file", "--batch-all-objects", "--batch")


def paths(repository: Path) -> list[str]:
    return git(repository, "ls-tree", "-r", "--name-only", BRANCH).decode().splitlines()


class GitServer:
    """`git http-backend` on loopback, behind a check of the token. It can be stopped and started again."""

    def __init__(self, repository: Path) -> None:
        self.repository = repository
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/{repository.name}"
        self._server: ThreadingHTTPServer | None = None

    def start(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.root = self.repository.parent
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = self._body()
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if credentials.partition(":")[2] != TOKEN:
            return self._answer(401, {"WWW-Authenticate": 'Basic realm="git"'}, b"")
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "test",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        environment = _git_environment() | variables
        output = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._answer(int(headers.pop("Status", "200")[:3]), headers, content)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, *_: object) -> None:
        pass

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, status: int, headers: dict[str, str], content: bytes) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _git_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    return inherited | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
