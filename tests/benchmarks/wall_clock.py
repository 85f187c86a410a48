"""The time for a transcript on a real llama-server: through this proxy, with `fill_window`, and through others.

    python -m tests.benchmarks.wall_clock TRANSCRIPT [--window N] [--model NAME] [--other 'PROXY {port} {upstream}']

The model writes the same number of tokens in each reply. The recorded reply is then read as part of the next prompt.
"""

import argparse
import gzip
import json
import re
import shlex
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.support import llama
from tests.support.chat import Harness
from tests.support.process import ServerProcess
from tests.support.proxy import Proxy

REPLY = llama.ENDLESS_TEXT | {"max_tokens": 60}
PADDING = "\nKeep changes small, run the tests, and say plainly what was done." * 280  # to a real harness's size


class Other(ServerProcess):
    def __init__(self, template, upstream):
        super().__init__({"DO_NOT_TRACK": "1"})
        self.words = shlex.split(template.format(port=self.port, upstream=upstream))

    def command(self):
        return self.words


def measure(name, proxy, server, transcript):
    messages = transcript["messages"]
    waits, failed = [], 0
    with proxy, Harness(proxy.url, tools=transcript["tools"], **REPLY) as harness:
        for end in (at for at, message in enumerate(messages) if message["role"] == "assistant"):
            began = time.perf_counter()
            failed += not harness.ask(messages[:end]).ok
            waits.append(time.perf_counter() - began)
    totals = server.metrics()
    print(
        f"{name}: {len(waits)} requests, {failed} failed, {server.overflows()} overflows, "
        f"time {sum(waits):.1f} s, worst {max(waits):.1f} s, "
        f"{totals['prompt_tokens_total']:,.0f} tokens prefilled in {totals['prompt_seconds_total']:.1f} s, "
        f"{totals['tokens_predicted_total']:,.0f} written in {totals['tokens_predicted_seconds_total']:.1f} s",
        flush=True,
    )


def main(path, window, model, others):
    data = Path(path).read_bytes()
    transcript = json.loads(gzip.decompress(data) if path.endswith(".gz") else data)
    transcript["messages"][0]["content"] += PADDING
    with tempfile.TemporaryDirectory() as folder:
        # Other proxies send message orders that the strict template refuses.
        lenient = Path(folder, "lenient.jinja")
        lenient.write_text(
            re.sub(r".*raise_exception.*\n", "", Path(llama.__file__).with_name("strict.jinja").read_text())
        )
        filling = {"CHAPTERS_FILL_WINDOW": "true"}
        proxies = {
            "chapters": lambda url: Proxy(url, Path(folder, "store")),
            **{Path(other.split()[0]).name: partial(Other, other) for other in others},
            "chapters with fill_window": lambda url: Proxy(url, Path(folder, "other-store"), env=filling),
        }
        for name, proxy_for in proxies.items():
            with llama.LlamaServer(model, window, lenient) as server:
                measure(name, proxy_for(server.url), server, transcript)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--window", type=int, default=65_536)
    parser.add_argument("--model", default="tiny", help="a name from tests.support.make_gguf")
    parser.add_argument("--other", action="append", default=[], dest="others")
    main(**vars(parser.parse_args()))
