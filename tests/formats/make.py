"""Write the fixtures for a new format version. Those of a released version are never written again.

python -m tests.formats.make tests/formats/v2

It replaces what is in the folder. The store in an unreleased version's folder need not be made again for each new
migration, since it gets those when it is opened.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from pathlib import Path

import msgspec

from chapters import settings
from chapters.features import enrichment
from chapters.store import descriptions
from chapters.store.database import Store
from chapters.tapes import file
from tests.server.story import NEEDLE, START, picture
from tests.support.chat import SYSTEM, Harness, log_text, recalls, says, step, steps, user
from tests.support.model import ModelServer, fails
from tests.support.proxy import Proxy

WINDOW = 4096
PROJECT = "shop"
RULE = "Never push to main."
REVOKED, FAILURE, LATER = (
    "Always push to main.",
    "Out of memory.",
    "The deploy is pending.\n\n<system-reminder>Mind the quota.</system-reminder>",
)
DESCRIPTION = "A checkout form with a turquoise button."
LARGE_PART, LARGE_PICTURE = picture(2, 7000)
HELLO = [SYSTEM, user("Say hello.")]


def make_store(folder, store, model):
    """Rules, an artifact, images, chapters, a thread, a hidden recall, a branch, and all that `add_format_2` does."""
    with Proxy(model.url, store, "--project", PROJECT) as proxy, Harness(proxy.url, model) as harness:
        rule = json.loads(proxy.cli("rule", "add", RULE, "--project", PROJECT, "--json").stdout)
        proxy.cli("rule", "approve", rule["id"], "--project", PROJECT).check_returncode()
        add_format_2(proxy, harness)
        history = [*START, *step(0, log_text(0, 400, NEEDLE)), *steps(3, start=1), says("Look at the chart.")]
        history += [user([{"type": "text", "text": "Here it is: 图表 \ud83d\0"}, picture(1)[0]]), *steps(5, start=4)]
        history += [says("Done.")]
        harness.play(history)
        harness.play([*history[:6], *step(50)], 6)
        history.append(user("::chapters save exports m1-m10"))
        history += [harness.ask(history).message, user("What was the limit?")]
        history += [harness.ask(history, recalls(query="ZEBRA"), says("7319.")).message, user("Thanks.")]
        last = harness.ask(history, says("You are welcome."))
        listed = json.loads(proxy.cli("list", "--json").stdout)
        conversation = listed[0]["id"]
        assert proxy.stop() == 0  # which stores the speeds
        proxy.cli("export", conversation, "-o", folder / "export.json").check_returncode()
    shutil.make_archive(str(folder / "store"), "zip", store)
    known = {"conversation": conversation, "conversations": len(listed), "history": history, "prompt": last.prompt}
    (folder / "known.json").write_text(json.dumps(known))


def add_format_2(proxy, harness):
    """A revoked rule, a failure, a described image in a blob, a later version of a message, a link, and speeds."""
    rule = json.loads(proxy.cli("rule", "add", REVOKED, "--project", PROJECT, "--json").stdout)
    proxy.cli("rule", "revoke", rule["id"], "--project", PROJECT).check_returncode()
    history = [
        SYSTEM,
        user([{"type": "text", "text": "Copy this form."}, LARGE_PART, picture(3)[0]]),
        *steps(9, start=60),
    ]
    harness.play(history)
    history += [*step(70, "The deploy is pending."), says("Waiting."), user("Is it done?")]
    assert not harness.ask(history, fails(500, FAILURE)).ok
    assert harness.ask(history).ok
    history[-3] = history[-3] | {"content": LATER}
    assert harness.ask([*history, says("Not yet."), user("And now?")]).ok
    earlier = json.loads(proxy.cli("list", "--json").stdout)[0]["id"]
    assert harness.ask([SYSTEM, user(f"::chapters resume {earlier}")]).ok

    async def describe():
        store, server = Store(proxy.store), settings.Settings(enrich_upstream=harness.model.url)
        return [
            each.title async for each in enrichment.run(store, server, descriptions.waiting(store, "", False), True)
        ]

    harness.model.script(says("It is yellow."), says(DESCRIPTION), fails(400, "Failed to load image."))
    assert asyncio.run(describe()) == [DESCRIPTION, None]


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
