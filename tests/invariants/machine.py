"""The state machine. Hypothesis draws the odd text of each step, and a mood that seeds the rest.

Left to choose the events itself, it would spend a short run on the simplest conversation there is.
"""

import random
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.invariants.world import World
from tests.support.strategies import ANY_TEXT

_MOODS = st.integers(0, 1 << 16)


def converse(
    dialect: str, examples: int, steps: int, start: int = 0, shrink: bool = False, kind: type[World] = World
) -> Counter[str]:
    """Runs the conversations that follow from the seed `start`, and counts what happened in them."""
    tally: Counter[str] = Counter()

    @seed(f"{dialect} {start}")
    class Conversation(RuleBasedStateMachine):
        world = None

        @initialize(mood=_MOODS)
        def begin(self, mood):
            choose = random.Random(f"{dialect} {start} {mood}").choice
            flavour, has_tools = choose(["llama", "llama", "vllm", "plain"]), choose([True, True, True, False])
            carried = choose([{}, {"preset": "gradual"}])
            self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self.world = kind(
                Path(self.folder.name, "store"), dialect, flavour, choose(kind.windows), has_tools, **carried
            )

        @rule(mood=_MOODS, odd=ANY_TEXT)
        def go_on(self, mood, odd):
            world = self.world
            world.author.inspire(f"{dialect} {start} {mood}", odd)
            event = world.author.pick.choice(world.events())
            event(world)
            world.tally[event.__name__] += 1
            for _ in range(world.author.pick.choice([1, 1, 2, 4])):
                world.step()

        def teardown(self):
            if self.world:
                tally.update(self.world.tally, conversations=1)
                self.world.close()
                self.folder.cleanup()

    run_state_machine_as_test(
        Conversation,
        settings=settings(
            max_examples=examples,
            stateful_step_count=steps,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    return tally
