"""Write the fixtures for a new format version. Those of a released version are never written again.

python -m tests.formats.make tests/formats/v2

It replaces what is in the folder. The store in an unreleased version's folder need not be made again for each new
migration, since it gets those when it is opened.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from chapters import settings
from chapters.tapes import file
from tests.server.story import NEEDLE, START, picture
from tests.support.chat import SYSTEM, Harness, log_text, recalls, says, step, steps, user
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

WINDOW = 4096
PROJECT = "shop"
RULE = "Never push to main."
HELLO = [SYSTEM, user("Say hello.")]


def make_store(folder, store, model):
    """A rule, an artifact, an image, chapters, a thread, a hidden recall and a branch."""
    with Proxy(model.url, store, "--project", PROJECT) as proxy, Harness(proxy.url, model) as harness:
        rule = json.loads(proxy.cli("rule", "add", RULE, "--project", PROJECT, "--json").stdout)
        proxy.cli("rule", "approve", rule["id"], "--project", PROJECT).check_returncode()
        history = [*START, *step(0, log_text(0, 400, NEEDLE)), *steps(3, start=1), says("Look at the chart.")]
        history += [user([{"type": "text", "text": "Here it is: 图表 \ud83d\0"}, picture(1)[0]]), *steps(5, start=4)]
        history += [says("Done.")]
        harness.play(history)
        harness.play([*history[:6], *step(50)], 6)
        history.append(user("::chapters save exports m1-m10"))
        history += [harness.ask(history).message, user("What was the limit?")]
        history += [harness.ask(history, recalls(query="ZEBRA"), says("7319.")).message, user("Thanks.")]
        last = harness.ask(history, says("You are welcome."))
        conversation = json.loads(proxy.cli("list", "--json").stdout)[0]["id"]
        proxy.cli("export", conversation, "-o", folder / "export.json").check_returncode()
    shutil.make_archive(str(folder / "store"), "zip", store)
    known = {"conversation": conversation, "history": history, "prompt": last.prompt}
    (folder / "known.json").write_text(json.dumps(known))


def make_tape(folder, store, model):
    with Proxy(model.url, store, "--record", folder / "hello.tape") as proxy:
        assert Harness(proxy.url, model, tools=None).ask(HELLO, says("Hello from the tape.")).ok
    file.convert(folder / "hello.tape", folder / "hello.yaml")


def make_settings(folder):
    every = msgspec.structs.asdict(settings.Settings(store="~/chapters", window=32768))
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in {"version": settings.FORMAT, **every}.items())
    (folder / "settings.toml").write_text("".join(lines))


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir(exist_ok=True)
    for name in ("export.json", "hello.tape", "hello.yaml"):
        (target / name).unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as scratch, ModelServer(WINDOW) as server:
        make_store(target, Path(scratch, "store"), server)
        make_tape(target, Path(scratch, "taped"), server)
        make_settings(target)
