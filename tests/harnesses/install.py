"""Install a harness, once, into its own folder of a cache."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from tests.harnesses.catalog import Harness

CACHE = user_cache_path("chapters-harnesses")
OLDEST_NODE = 22
CONDA_NODE = "nodejs=24"
PNPM = "pnpm@10.34.11"
# aider supports nothing newer.
NEWEST_PYTHON = "3.12"


class InstallError(Exception):
    """A harness, or something that it needs, could not be installed."""


def install(harness: Harness, cache: Path) -> list[Path]:
    """Install `harness` unless it is there already, and return the folders that it needs on `PATH`."""
    folder = cache / f"{harness.name}-{harness.version}"
    path = [folder / "bin"] if harness.installer == "pip" else [folder / "node_modules" / ".bin", _node(cache)]
    finished = folder / ".installed"
    if not finished.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if harness.installer == "pip":
            _from_pypi(harness, folder)
        else:
            _from_npm(harness, folder, node=path[-1])
        finished.touch()
    return path


def _from_pypi(harness: Harness, folder: Path) -> None:
    requirement = f"{harness.package}=={harness.version}"
    if shutil.which("uv"):
        _run("uv", "venv", "--python", f">=3.10,<={NEWEST_PYTHON}.99", folder)
        _run("uv", "pip", "install", "--python", folder, requirement)
    else:
        _run(sys.executable, "-m", "venv", folder)
        _run(folder / "bin" / "python", "-m", "pip", "install", requirement)


def _from_npm(harness: Harness, folder: Path, node: Path) -> None:
    manifest = {"dependencies": {harness.package: harness.version}, "pnpm": {"overrides": dict(harness.overrides)}}
    (folder / "package.json").write_text(json.dumps(manifest))
    if harness.installer == "pnpm":
        _run("npx", "--yes", PNPM, "install", "--config.node-linker=hoisted", cwd=folder, first_on_path=node)
    else:
        _run("npm", "install", "--no-audit", "--no-fund", cwd=folder, first_on_path=node)


def _node(cache: Path) -> Path:
    """The folder of a recent enough Node.js: the machine's, else one from conda-forge."""
    if found := shutil.which("node"):
        major = _run(found, "--version").removeprefix("v").partition(".")[0]
        if int(major) >= OLDEST_NODE:
            return Path(found).parent
    prefix = cache / "node"
    if not (prefix / "bin" / "node").exists():
        if not shutil.which("micromamba"):
            raise InstallError(f"Install Node.js {OLDEST_NODE} or newer, or micromamba to fetch it.")
        _run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", CONDA_NODE)
    return prefix / "bin"


def _run(*command: str | Path, cwd: Path | None = None, first_on_path: Path | None = None) -> str:
    environment = dict(os.environ)
    if first_on_path:
        environment["PATH"] = f"{first_on_path}{os.pathsep}{environment['PATH']}"
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise InstallError(f"{command[0]} is not installed.") from None
    if done.returncode:
        raise InstallError(f"`{' '.join(map(str, command))}` failed:\n{(done.stdout + done.stderr)[-2000:]}")
    return done.stdout
