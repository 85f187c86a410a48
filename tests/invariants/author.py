"""What users, tools and the model say. Most texts carry a mark of their own, by which they can be traced."""

import json
import random
import re
from functools import cache
from itertools import count

from tests.server.story import picture
from tests.support.chat import call, log_text, result, says, user
from tests.support.template import Json, text_of

MARK = re.compile(r"zq\d+qz")
ASIDE = "Looking."  # what the model says before a recall
OBSERVATION = "Observation: "
_COMMAND = "\n```bash\n./check\n```"  # a call, where the model has no tools

_log_text = cache(log_text)


class Author:
    """`odd` is any text at all, and goes into some of what is written."""

    def __init__(self, has_tools: bool) -> None:
        self.has_tools = has_tools
        self.pick, self.odd = random.Random(0), ""
        self.artifacts = ["0123456789ab"]  # ids that any conversation has been shown
        self._numbers = count()

    def inspire(self, seed: str, odd: str) -> None:
        self.pick, self.odd = random.Random(f"{seed} {next(self._numbers)}"), odd

    def mark(self) -> str:
        return f"zq{next(self._numbers)}qz"

    def text(self) -> str:
        """Texts come again, whole or in part, as files and logs do."""
        pick = self.pick
        lines = pick.choice([0, 1, 3, 3, 10, 10, 30, 30, 100, 100, 300, 2000])
        log = _log_text(pick.randrange(3), lines)
        listing = "\n".join(f"{number:6}\t{line}" for number, line in enumerate(log.split("\n"), 1))
        shapes = [log, listing, log.replace("\n", " "), log.replace("\n", "\r"), "导出丢失了三行数据。\n" * lines]
        shapes += [f"\x1b[31mERROR {log}\0\ud83d", json.dumps(log.split("\n")), self.odd, f"{self.odd}\n{log}"]
        text = pick.choice(shapes)
        return text if pick.random() < 0.3 else f"{self.mark()} {text}"

    def request(self) -> Json:
        words = f"Task {self.mark()}: see to the {self.pick.choice(['shard', 'export', 'worker 3 table'])}."
        text = f"{words}\n{self.text()}" if self.pick.random() < 0.3 else words
        return user(self._with_images(text, self.pick.choice([0, 0, 0, 0, 1, 5])))

    def answers(self, reply: Json) -> list[Json]:
        """What the harness adds after `reply`."""
        if calls := reply.get("tool_calls"):
            return [result(one["id"], self._with_images(self.text(), self.pick.random() < 0.05)) for one in calls]
        if reply["role"] == "assistant" and text_of(reply).endswith(_COMMAND):
            return [user(OBSERVATION + self.text())]
        return [user(" ") if self.pick.random() < 0.05 else self.request()]

    def replies(self, length: int, ends_turn: bool = False) -> list[Json]:
        """The model's rounds for one request, of which all but the last only recall."""
        pick = self.pick
        thought = {"reasoning_content": "Let me think. " * pick.randrange(1, 30)} if pick.random() < 0.3 else {}
        text = pick.choice([f"Next is {self.mark()}.", f"Next is {self.mark()}.", None, _sayable(self.text())])
        if not self.has_tools:
            said = f"{text or ''}{_COMMAND}" if pick.random() < 0.7 else text
            return [says(f"::recall {self._ref(length)}" if pick.random() < 0.2 else said, **thought)]
        calls = [self._call() for _ in range(0 if ends_turn else pick.choice([0, 1, 1, 1, 2, 6]))]
        calls += [self._recall(length)] if calls and pick.random() < 0.2 else []
        pick.shuffle(calls)
        rounds = [
            says(pick.choice([None, ASIDE]), *(self._recall(length) for _ in range(pick.choice([1, 1, 3]))))
            for _ in range(pick.choice([0] * 8 + [1, 1, 3, 9]))
        ]
        return [*rounds, says(text, *calls, **thought)]

    def command(self, length: int) -> Json:
        pick = self.pick
        name, span = pick.choice(["red", "blue"]), self._range(length)
        lines = ["continue", "continue Docs are next.", f"save {name}", f"save {name} {span}", f"load {name}"] * 2
        lines += ["status", "segment", "scan", "list", f"tag {name} {span}", f"delete {name}", f"restore {name}"]
        return user(f"::chapters {pick.choice([*lines, f'continue chapter={span}', self.odd])}")

    def _call(self) -> Json:
        name, path = f"call{next(self._numbers)}", f"src/{self.pick.randrange(3)}.log"
        match self.pick.randrange(4):
            case 0:
                return call(name, "write", path=path, content=_sayable(self.text()))
            case 1:
                return call(name, "bash", command=f"./check {path}")
        return call(name, "read", path=path)

    def _recall(self, length: int) -> Json:
        ref, query = self._ref(length), self.pick.choice(["worker", r"/zq\d+qz/", _sayable(self.odd)])
        wanted = [{}, {"query": query}, {"ref": ref}, {"ref": ref, "query": query}, {"ref": ref, "lines": "2-40"}]
        return call(f"recall{next(self._numbers)}", "chapters_recall", **self.pick.choice(wanted))

    def _ref(self, length: int) -> str:
        pick = self.pick
        return pick.choice([f"m{pick.randint(1, length)}", self._range(length), "c1", pick.choice(self.artifacts)])

    def _range(self, length: int) -> str:
        return "m{}-m{}".format(*sorted(self.pick.randint(1, length) for _ in range(2)))

    def _with_images(self, text: str, number: int) -> str | list[Json]:
        images = [picture(next(self._numbers))[0] for _ in range(number)]
        return [{"type": "text", "text": text}, *images] if images and text else text


def _sayable(text: str) -> str:
    """No server sends half a surrogate pair."""
    return text.encode(errors="replace").decode()
