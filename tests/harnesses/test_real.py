"""A real harness for each dialect, run by `launch` over a user's own settings. `python -m tests.harnesses` runs all."""

import os

import pytest

from tests.harnesses.catalog import CATALOG
from tests.harnesses.install import CACHE, install
from tests.harnesses.run import run


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="installs harnesses from npm; set CI=true to run it")
@pytest.mark.parametrize(("name", "window"), [("pi", 8192), ("codex", 14_336), ("claude", 22_528)])
def test_a_harness_runs_past_continuations_an_oversized_result_and_recalls(name, window, tmp_path):
    result = run(CATALOG[name], install(CATALOG[name], CACHE), tmp_path / name, window)
    assert result.problems == []
    assert result.continuations > 3
    assert result.recalls == 2
