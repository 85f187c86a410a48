"""Reading and importing a Claude Code session of some size: `python -m tests.benchmarks.logs [MEGABYTES...]`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.features.transcripts.logs import claude, outcome, text, use
from tests.support.chat import log_text

READ = "import sys, pathlib, chapters.features.transcripts.reader as r; r.load(pathlib.Path(sys.argv[1]))"


def write(path, size):
    """Steps that each read a log, with a request before every twentieth. Claude Code saves each result twice."""
    with path.open("w", encoding="utf-8") as file:
        n = 0
        while file.tell() < size:
            output, before = f"✅ {log_text(n, 80)}", f"{n - 1}c" if n else None
            request = [] if n % 20 else [claude(f"{n}u", before, f"Check part {n} 🙂")]
            step = [
                claude(f"{n}a", f"{n}u" if request else before, [text(f"Reading log {n}.")], f"r{n}"),
                claude(f"{n}b", f"{n}a", [use(f"c{n}", f"logs/{n}.log")], f"r{n}"),
                claude(f"{n}c", f"{n}b", [outcome(f"c{n}", output)], toolUseResult={"stdout": output}),
            ]
            file.writelines(json.dumps(entry, ensure_ascii=False) + "\n" for entry in [*request, *step])
            n += 1
    return n


def measure(*words):
    began = time.monotonic()
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    processor, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
    return f"{time.monotonic() - began:.1f} s ({processor:.1f} s of processor), {megabytes} MB"


def main(sizes):
    for megabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder) / "session.jsonl"
            print(f"{megabytes} MB, {write(log, megabytes * 1e6):,} steps")
            print("  read:", measure("-c", READ, log))
            print("  import:", measure("-m", "chapters", "import", log, "--store", Path(folder) / "store"), flush=True)


if __name__ == "__main__":
    main([float(word) for word in sys.argv[1:]] or [1, 100])
