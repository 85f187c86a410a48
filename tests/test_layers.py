"""Imports point down the list in docs/architecture.md, and the decisions stay pure."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "proxy" / "chapters"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"rehearsal"},
    {"server"},
    {"knowledge", "steering", "tapes", "usage"},
    {"archive"},
    {"backends"},
    {"dialects"},
    {"window"},
    {"conversation"},
    {"settings"},
    {"__init__", "codec", "errors", "prefix"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
IMPURE = {"aiohttp", "asyncio", "datetime", "logging", "os", "random", "secrets", "socket", "sqlite3", "time", "uuid"}


def imports():
    """Each source file's top-level package or module, the file, and a dotted name that it imports."""
    for path in sorted(SOURCE.rglob("*.py")):
        owner = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((owner, path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import, which this test cannot follow"
                yield from ((owner, path, f"{node.module}.{alias.name}") for alias in node.names)


def test_imports_point_down():
    ours = [(owner, path, name.split(".")[1]) for owner, path, name in imports() if name.startswith("proxy.")]
    wrong = [
        f"{path} imports {other}" for owner, path, other in ours if other != owner and DEPTH[other] <= DEPTH[owner]
    ]
    assert ours and not wrong


@pytest.mark.parametrize("package", ["conversation", "window"])
def test_decisions_touch_no_socket_disk_or_clock(package):
    used = {name.split(".")[0] for owner, _, name in imports() if owner == package}
    assert used and not used & IMPURE
