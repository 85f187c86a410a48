"""Run the tests with nothing installed but Python: `python3 tests/run.py [pytest arguments]`.

Makes `.venv` and installs the project into it, the first time and whenever `pyproject.toml` changes.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
VENV = CHECKOUT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
INSTALLED = VENV / "installed-pyproject.toml"
OLDEST_PYTHON = (3, 11)
LONGEST_TIMEOUT = 86_400  # seconds


def install() -> None:
    wanted = (CHECKOUT / "pyproject.toml").read_bytes()
    if PYTHON.exists() and INSTALLED.exists() and INSTALLED.read_bytes() == wanted:
        return
    venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "-e", ".[dev]"], cwd=CHECKOUT):
        sys.exit(f"Could not install the project into {VENV}; pip's error is above.")
    INSTALLED.write_bytes(wanted)


def main() -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"Python 3.11 or newer is needed; this is {sys.version.split()[0]}.")
    install()
    # Some mirrors set this to decades, on which the hub's client fails with "timeout is too large".
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > LONGEST_TIMEOUT:
        os.environ["HF_HUB_ETAG_TIMEOUT"] = str(LONGEST_TIMEOUT)
    return subprocess.call([PYTHON, "-m", "pytest", *sys.argv[1:]], cwd=CHECKOUT)


if __name__ == "__main__":
    sys.exit(main())
