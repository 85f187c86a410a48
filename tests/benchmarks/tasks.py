"""Whether a real model finishes a task: `python -m tests.benchmarks.tasks BASE_URL [--runs N] [--favour TOKEN]`.

Run it once against a server with a large window, and once against the proxy with `--window 3072` in front of that
server. The first steps of each task are scripted, so that a small model has a pattern to go on from.
"""

import argparse
import json
import random

import openai

SYSTEM = "You are an operations agent. Make exactly one tool call in each reply, until the whole task is finished."
MOST_STEPS = 16


def tool(name, description, *fields):
    properties = {field: {"type": "string"} for field in fields}
    parameters = {"type": "object", "properties": properties, "required": list(fields)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def filler(seed, lines, template):
    pick = random.Random(seed)
    things = "invoice", "profile", "basket", "report", "calendar", "archive", "settings", "inbox"
    verbs = "opened", "reloaded", "closed", "printed", "searched", "shared"
    return "\n".join(template.format(pick.choice(verbs), pick.choice(things), pick.randrange(90)) for _ in range(lines))


class Triage:
    """Route tickets by a policy that was fetched at the start. What matters in a ticket is in its middle."""

    request = (
        "Triage the tickets T1, T2, T3, T4, T5 and T6, in that order, as the routing policy says. Then call finish."
    )
    tools = (
        tool("policy", "Show the routing policy"),
        tool("open_ticket", "Show a ticket", "id"),
        tool("assign", "Assign a ticket to a team", "id", "area", "team"),
        tool("finish", "Call when every ticket is assigned"),
    )
    opening = (
        ("policy", {}),
        ("open_ticket", {"id": "T1"}),
        ("assign", {"id": "T1", "area": "payments", "team": "otters"}),
    )
    teams = dict(payments="otters", login="badgers", exports="lynxes", mobile="herons", email="foxes", maps="voles")  # noqa: C408, RUF012

    def __init__(self):
        areas = "payments", "exports", "login", "maps", "email", "mobile"
        self.areas = {f"T{number}": area for number, area in enumerate(areas, 1)}
        self.assigned = {}

    def policy(self):
        rules = "\n".join(
            f"- A ticket in the area {area} goes to the team {team}." for area, team in self.teams.items()
        )
        return f"Routing policy\nOpen each ticket, find its area, and assign it before you open the next.\n{rules}"

    def open_ticket(self, id):
        line = "The customer {} the {} page {} times."
        return f"Ticket {id}\n{filler(id, 20, line)}\nArea: {self.areas[id]}\n{filler(id * 2, 20, line)}"

    def assign(self, id, area, team):
        self.assigned[id] = team
        return f"Assigned {id} to {team}."

    def is_done(self):
        return self.assigned == {ticket: self.teams[area] for ticket, area in self.areas.items()}


class Release:
    """Mend what a check reports until it passes, and then use a value that was looked up before all that."""

    request = (
        "Get the release code. Then run check and set what it asks for, until it passes. "
        "Then call finish with the code."
    )
    tools = (
        tool("release_code", "Get the release code"),
        tool("check", "Check the configuration"),
        tool("set", "Set a configuration value", "key", "value"),
        tool("finish", "Call when the check passes, with the release code", "release_code"),
    )
    opening = ("release_code", {}), ("check", {}), ("set", {"key": "timeout", "value": "45"})
    wanted = dict(timeout="45", retries="7", region="north", workers="12", mode="strict")  # noqa: C408, RUF012

    def __init__(self):
        self.values, self.code, self.checks = {}, None, 0

    def release_code(self):
        return "The release code is MAPLE-3391."

    def check(self):
        self.checks += 1
        wrong = [f"FAILED: set {key} to {value}" for key, value in self.wanted.items() if self.values.get(key) != value]
        return f"{filler(self.checks, 42, 'probe {} {} in {} ms')}\n{wrong[0] if wrong else 'The check passed.'}"

    def set(self, key, value):
        self.values[key] = str(value)
        return f"Set {key}."

    def finish(self, release_code):
        self.code = release_code.upper()

    def is_done(self):
        return self.wanted.items() <= self.values.items() and self.code == "MAPLE-3391"


def perform(task, name, arguments):
    try:
        offered = name in [each["function"]["name"] for each in task.tools]
        return getattr(task, name)(**json.loads(arguments)) if offered else f"Error: there is no tool {name}"
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        return f"Error: {error!r}"


def finishes(task, client, seed, favoured):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task.request}]

    def take_step(name, arguments, text=""):
        call = {
            "id": f"r{seed}s{len(messages)}",
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": perform(task, name, arguments)})

    for name, values in task.opening:
        take_step(name, json.dumps(values))
    for _ in range(MOST_STEPS):
        answer = client.chat.completions.create(
            model="m",
            messages=messages,
            tools=task.tools,
            temperature=0.6,
            seed=seed,
            max_tokens=80,
            stop=["</tool_call>"],
            extra_body={"logit_bias": [[token, 10] for token in favoured]},
        )
        reply = answer.choices[0].message
        calls = [(call.function.name, call.function.arguments) for call in reply.tool_calls or []]
        print(f"  {answer.usage.prompt_tokens:>5} {reply.content or ''} {calls}", flush=True)
        if calls:
            take_step(*calls[0], reply.content or "")
        if not calls or calls[0][0] == "finish":
            break
    return task.is_done()


def main():
    tasks = {"triage": Triage, "release": Release}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--task", choices=tasks, action="append")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="of the first run")
    parser.add_argument("--favour", type=int, action="append", default=[], help="the token that opens a call")
    options = parser.parse_args()
    client = openai.OpenAI(base_url=options.url, api_key="none", max_retries=0)
    for name in options.task or tasks:
        done = [
            finishes(tasks[name](), client, seed, options.favour)
            for seed in range(options.seed, options.seed + options.runs)
        ]
        print(f"{name}: finished {sum(done)} of {len(done)} {done}", flush=True)


if __name__ == "__main__":
    main()
