"""The parsers' property tests at length: `python -m tests.benchmarks.fuzz [--examples N]`."""

import argparse
import os
import sys
import time

import pytest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=2000, help="for each property")
    os.environ["FUZZ_EXAMPLES"] = str(parser.parse_args().examples)
    status = pytest.main(["-q", "--tb=short", "tests/fuzz", "tests/window"])

    from tests.support.strategies import TRIED  # only now, since pytest wants to load hypothesis itself

    for name, number in [*sorted(TRIED.items()), ("inputs", TRIED.total())]:
        print(f"{number:9,} {name}")
    print(f"{time.process_time():9,.0f} seconds of CPU")
    return status


if __name__ == "__main__":
    sys.exit(main())
