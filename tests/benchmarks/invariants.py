"""The stateful test at length: `python -m tests.benchmarks.invariants [--seeds N] [--first N]`."""

import argparse
import sys
import time
import traceback
from collections import Counter

from chapters.dialects import DIALECTS
from tests.invariants.machine import converse


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="each gives five conversations in each dialect")
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    options, total = parser.parse_args(), Counter(failures=0)
    for seed in range(options.first, options.first + options.seeds):
        for dialect in DIALECTS:
            try:
                total.update(converse(dialect, examples=5, steps=30, start=seed))
            except Exception:
                total["failures"] += 1
                print(f"Seed {seed} fails in {dialect}:\n{traceback.format_exc()}", flush=True)
    for name, number in sorted(total.items()):
        print(f"{number:9,} {name}")
    print(f"{time.process_time():9,.0f} seconds of CPU")
    return bool(total["failures"])


if __name__ == "__main__":
    sys.exit(main())
