import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest

from tests.support.process import ServerProcess
from tests.support.proxy import CHAPTERS, CHECKOUT


class Demo(ServerProcess):
    def command(self):
        return [*CHAPTERS, "demo", "--wait", "--port", str(self.port)]


def run(*words, cwd, env=None):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check(output):
    assert "is a recording" in output
    assert "deferred m3" in output
    assert output.count("continued from") >= 2
    assert "shuffled with seed 58213-heron" in output
    assert "/chapters/" in output


def test_the_demo_stays_up_until_stopped_and_leaves_nothing_behind(tmp_path):
    scratch = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))
    with Demo({"PYTHONPATH": str(CHECKOUT / "proxy"), **scratch}) as demo:
        check(demo.wait_for_log("With your own model"))
        ticket = demo.log().partition(f"{demo.url}/chapters/#ticket=")[2].split()[0]
        with httpx.Client(base_url=f"{demo.url}/chapters", trust_env=False) as client:
            secret = client.post("/sign-in", headers={"x-api-key": ticket}).json()["secret"]
            state = client.get("/state.json", headers={"x-api-key": secret}).json()
        assert Path(state["store"]).parent == tmp_path
        assert demo.stop() == 0
        assert [*tmp_path.iterdir(), *demo.home.iterdir()] == []


CREATE_APP = """
import asyncio, chapters, httpx
transport = httpx.ASGITransport(chapters.create_app(chapters.Settings(store="store")))
asyncio.run(httpx.AsyncClient(transport=transport).get("http://localhost/chapters/static/app.js")).raise_for_status()
print(chapters.__file__)
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(CHECKOUT / "proxy", folder / "proxy", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words, cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_installed_outside_the_checkout(source, origin, tmp_path):
    """The new environment borrows this one's libraries, so only the build backend is fetched."""
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    paths = sysconfig.get_paths("venv", vars={"base": str(tmp_path / "env")})
    python, wanted = Path(paths["scripts"], "python"), f"git+{source.as_uri()}"
    if origin == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
        [wanted] = tmp_path.glob("*.whl")
    outside = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(python, "-m", "pip", "install", "--no-deps", wanted, cwd=tmp_path, env=outside)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    assert paths["purelib"] in run(python, "-c", CREATE_APP, cwd=tmp_path, env=outside)
    assert Path(paths["purelib"], "chapters", "py.typed").exists()
    check(run(Path(paths["scripts"], "chapters"), "demo", cwd=tmp_path, env=outside))
