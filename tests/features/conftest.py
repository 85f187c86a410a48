from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import platformdirs
import pytest

from tests.features.support import GitServer, Machine, bare


@pytest.fixture(autouse=True)
def config(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Tokens go here, and not into the real folder of whoever runs the tests."""
    monkeypatch.setattr(platformdirs, "user_config_path", lambda *_, **__: tmp_path / "config")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "config"


@pytest.fixture
def here(store: Path) -> Machine:
    return Machine(store)


@pytest.fixture
def there(tmp_path: Path) -> Machine:
    return Machine(tmp_path / "other-store")


@pytest.fixture
def repository(tmp_path: Path) -> Path:
    return bare(tmp_path / "shared.git")


@pytest.fixture
def server(repository: Path) -> Iterator[GitServer]:
    started = GitServer(repository).start()
    yield started
    started.stop()
