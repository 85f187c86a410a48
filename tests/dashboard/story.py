"""A conversation of our own with a bit of everything: continuations, deferrals, a recall, misses and a branch."""

import random

from tests.support.chat import Harness, call, log_text, recalls, result, says, system, user
from tests.support.template import Json

WINDOW = 16384
NEEDLE = "ERROR export_rows: column 'vat_rate' overflows DECIMAL(4,2)"
REQUESTS = ["Find out why the nightly invoice export fails, and fix it", "Now add a regression test", "Tidy the logs"]


def rules(branch: str) -> Json:
    return system(f"You are a coding agent. Work in small steps.\nGit branch: {branch}\n{log_text('rules', 50)}")


def tell(harness: Harness, steps: int = 70) -> None:
    pick = random.Random(4)
    harness.play(
        [rules("main"), user("Explain how the rate limiter picks its window"), says("It slides."), user("Why?")]
    )
    history = [rules("main"), user(REQUESTS[0])]
    for number in range(steps):
        name, path = f"call{number}", f"billing/part_{number}.py"
        action = pick.choice(
            [call(name, "bash", command=f"pytest {path}"), call(name, "write", path=path, content=log_text(name, 9))]
        )
        reply = says(f"Checking {path}.", action, reasoning_content=log_text(number, pick.randrange(1, 6)))
        assert harness.ask(history, *[recalls(query="vat_rate")] * (number == steps * 5 // 6), reply).ok
        output = log_text(number, 900, NEEDLE) if number % 27 == 7 else log_text(number, pick.randrange(8, 55))
        history += [reply, result(name, output)]
        if number == steps // 2:
            history[0] = rules("fix-export")
        if number in (steps // 3, steps * 2 // 3):
            history += [says("That is done."), user(REQUESTS[1 + (number > steps // 2)])]
            assert harness.ask(history[:-2], history[-2]).ok
    assert harness.ask([*history[:12], says("Shall I go on?"), user("Try another way.")]).ok
    assert harness.ask(history).ok
