"""Imports point down the list in docs/architecture.md, libraries stay at their edge, and the decisions stay pure."""

import ast
import re
import subprocess
import sys

import pytest

from tests.support.proxy import SOURCE

PACKAGE = SOURCE / "chapters"
LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"launch", "testing"},
    {"http"},
    {"features"},
    {"engine"},
    {"recall", "tapes", "usage"},
    {"search"},
    {"store"},
    {"backends"},
    {"dialects"},
    {"window"},
    {"conversation"},
    {"harnesses"},
    {"settings", "redaction"},
    {"errors"},
    {"ages", "codec", "headers", "prefix"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ONLY_IN = {
    "starlette": {"http"},
    "uvicorn": {"http"},
    "httpx": {"backends", "tapes", "testing"},
    "aiohttp": {"backends"},
}
PURE_PACKAGES = ("conversation", "dialects", "harnesses", "window")
# All that a pure package may import from outside the project. A name with a dot allows only that member.
PURE_IMPORTS = {
    *(
        "abc",
        "ast",
        "base64",
        "bisect",
        "collections",
        "dataclasses",
        "difflib",
        "enum",
        "functools",
        "hashlib",
        "heapq",
    ),
    *("itertools", "json", "math", "operator", "posixpath.normpath", "re", "shlex", "string", "textwrap", "typing"),
    *("pathlib.PurePosixPath", "statistics", "unicodedata", "weakref", "cachetools"),
}
NEW_IDS = {"dialects": {"uuid.uuid4"}}  # for replies in the proxy's own words
IMPURE_BUILTINS = {"open", "print", "input", "exec", "eval", "__import__", "breakpoint"}
CORE_SQL = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE) (?:conversations|messages|views|chapters|artifacts|blobs|links)\b")


def sources():
    """Each source file's top-level package or module, its path and its text."""
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path, path.read_text(encoding="utf-8")


def imported_by(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "this test cannot follow a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def impurities(text, package="window"):
    allowed = PURE_IMPORTS | NEW_IDS.get(package, set()) | {"chapters"}
    imports = {name for name in imported_by(text) if not {name, name.split(".")[0]} & allowed}
    names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    return imports | (names & IMPURE_BUILTINS)


def test_imports_point_down():
    ours = [
        (owner, path, name.split(".")[1])
        for owner, path, text in sources()
        for name in imported_by(text)
        if name.startswith("chapters.")
    ]
    wrong = [
        f"{path} imports {other}" for owner, path, other in ours if other != owner and DEPTH[other] <= DEPTH[owner]
    ]
    assert ours and not wrong


@pytest.mark.parametrize("library", ONLY_IN)
def test_a_library_stays_at_its_edge(library):
    users = {owner for owner, _, text in sources() for name in imported_by(text) if name.split(".")[0] == library}
    assert users and users <= ONLY_IN[library]


def test_only_the_store_and_search_know_the_core_tables():
    assert {owner for owner, _, text in sources() if CORE_SQL.search(text)} == {"store", "search"}


@pytest.mark.parametrize("package", PURE_PACKAGES)
def test_decisions_touch_no_socket_disk_or_clock(package):
    found = {path.name: impurities(text, package) for owner, path, text in sources() if owner == package}
    assert found and not {name: names for name, names in found.items() if names}


@pytest.mark.parametrize(
    "code",
    ["open('toc')", "import subprocess", "from pathlib import Path", "from time import time", "__import__('os')"],
)
def test_the_purity_check_can_fail(code):
    assert impurities(code)


def test_the_engine_loads_no_web_framework_and_no_feature():
    code = "import sys, chapters.engine.exchange; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=SOURCE, text=True).split()
    assert "chapters.engine.session" in loaded
    assert not [name for name in loaded if name.startswith(("starlette", "chapters.http", "chapters.features"))]
