"""A conversation that grows as a harness's does, with whatever the proxy or the model replied."""

import re

from tests.support.chat import SYSTEM, says, steps, user


class Talk:
    def __init__(self, harness):
        self.harness = harness
        self.history = [SYSTEM]

    def say(self, text, *replies):
        self.history.append(user(text))
        outcome = self.harness.ask(self.history, *replies)
        assert outcome.ok, outcome
        self.history.append(outcome.message)
        return outcome

    def command(self, line):
        outcome = self.say(f"::chapters {line}")
        assert not outcome.rounds, "a command must not reach the model"
        return outcome.text

    def work(self, request, count=2, answer="Done."):
        """One whole turn of `2 * count + 2` messages."""
        start = len(self.history)
        self.history += [user(request), *steps(count, start=start, lines=10), says(answer)]
        return self.harness.play(self.history, start)[-1]

    @property
    def id(self):
        outcome = self.harness.ask([*self.history, user("::chapters status")])
        self.history += [user("::chapters status"), outcome.message]
        return re.search(r"Conversation (\w+):", outcome.text)[1]
