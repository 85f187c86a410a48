"""Random conversations that follow from a seed alone, so that a failure comes back on any machine."""

import random
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.invariants.world import World
from tests.support.strategies import as_json_reads_it

_AWKWARD = '\0\n\r\x1b\ud83d\udc00\\"'


def converse(dialect: str, examples: int, steps: int, start: int = 0, kind: type[World] = World) -> Counter[str]:
    """Runs the conversations that follow from the seed `start`, and counts what happened in them."""
    tally: Counter[str] = Counter()
    for example in range(examples):
        seed = f"{dialect} {start} {example}"
        pick = random.Random(seed)
        flavour, has_tools = pick.choice(["llama", "llama", "vllm", "plain"]), pick.choice([True, True, True, False])
        window, carried = pick.choice(kind.windows), pick.choice([{}, {"preset": "gradual"}])
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            closing(kind(Path(folder, "store"), dialect, flavour, window, has_tools, **carried)) as world,
        ):
            for step in range(steps):
                world.author.inspire(f"{seed} {step}", _odd_text(pick))
                _go_on(world)
            tally.update(world.tally, conversations=1)
    return tally


def _go_on(world: World) -> None:
    event = world.author.pick.choice(world.events())
    event(world)
    world.tally[event.__name__] += 1
    for _ in range(world.author.pick.choice([1, 1, 2, 4])):
        world.step()


def _odd_text(pick: random.Random) -> str:
    def character() -> str:
        return pick.choice([pick.choice(_AWKWARD), chr(pick.randrange(0x100)), chr(pick.randrange(0x110000))])

    return as_json_reads_it("".join(character() for _ in range(pick.choice([0, 1, 3, 12]))))
