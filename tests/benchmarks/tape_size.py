"""The size of a transcript's tape: `python -m tests.benchmarks.tape_size TRANSCRIPT.json.gz`.

Replies are streamed four characters an event, about a token each. The tape is then replayed into a fresh store.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from tests.support.chat import Harness
from tests.support.model import ModelServer
from tests.support.proxy import Proxy


def main(path: Path) -> None:
    data = json.loads(gzip.decompress(path.read_bytes()))
    with tempfile.TemporaryDirectory() as folder, ModelServer(window=32_768, strict=False, fragment=4) as model:
        tape, sent = Path(folder, "tape"), 0
        for mode in ("record", "replay"):
            with Proxy(model.url, Path(folder, mode), f"--{mode}", tape) as proxy:
                with Harness(proxy.url, model, tools=data["tools"], max_tokens=16_384) as harness:
                    requests = len(harness.play(data["messages"]))
                print(f"{mode}: {requests} requests, exit status {proxy.stop()}")
            sent += sum(int(visit.headers.get("Content-Length", 0)) for visit in model.visits)
            model.visits.clear()
        print(f"{tape.stat().st_size:,} bytes of tape for {sent:,} bytes sent to the server")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
