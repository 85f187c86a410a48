"""Every query in config/grafana.json, put to a real Prometheus that has scraped a real proxy."""

import json
import math
import re

import httpx
import pytest

from tests.server.story import long_history
from tests.support.chat import Harness, log_text, recalls, says, step, system, user
from tests.support.model import fails
from tests.support.process import ServerProcess, required_program, wait_until
from tests.support.proxy import CHECKOUT
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING, reports

DASHBOARD = json.loads((CHECKOUT / "config/grafana.json").read_text())
KEY = "a-dummy-key-3391"


class Prometheus(ServerProcess):
    def __init__(self, target):
        self.binary = required_program("prometheus", "PROMETHEUS")
        super().__init__()
        job = {"job_name": "chapters", "static_configs": [{"targets": [target]}], "authorization": {"credentials": KEY}}
        settings = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (self.home / "prometheus.yml").write_text(json.dumps(settings))

    def command(self):
        files = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [self.binary, *files, f"--web.listen-address=127.0.0.1:{self.port}"]

    def ready(self):
        return super().ready() and httpx.get(f"{self.url}/-/ready", timeout=60).is_success

    def ask(self, route, **parameters):
        answer = httpx.get(f"{self.url}/api/v1/{route}", params=parameters, timeout=60).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def when_it_saw(self, count):
        """The time of a scrape at which the model `big` had had this many requests."""

        def times():
            found = self.ask("query", query='chapters_request_seconds_count{model="big"}[1h]')["result"]
            return [moment for series in found for moment, value in series["values"] if float(value) == count]

        wait_until(times, "a scrape", 120)
        return times()[0]


def drawn(prometheus, model, start, end):
    """What each panel shows, by legend. The range runs from one scrape to another, so nothing is extrapolated."""
    span = f"{round((end - start) * 1000) + 2}ms"
    shown = {}
    for panel in DASHBOARD["panels"]:
        lines = shown[panel["title"]] = {}
        for target in panel["targets"]:
            query = re.sub(r"\$__(range|rate_interval)", span, target["expr"]).replace("$model", model)
            for series in prometheus.ask("query", query=query, time=end + 0.001)["result"]:
                legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}")
                lines[legend.format_map(series["metric"])] = float(series["value"][1])
    return {title: {name: value for name, value in lines.items() if value} for title, lines in shown.items()}


@pytest.mark.proxy(env={"CHAPTERS_KEY": KEY})
def test_each_panel_agrees_with_the_log_of_requests(proxy, model):
    changed = [system(LONG_SYSTEM["content"].replace("main", "fix")), *OPENING[1:], *NEXT_STEP]
    with Prometheus(f"127.0.0.1:{proxy.port}") as prometheus, Harness(proxy.url, model, KEY) as harness:
        for name in ("small", "big"):
            assert harness.ask([user(f"Hello, {name}.")], model=name).ok
        start = prometheus.when_it_saw(1)
        assert harness.ask([user("Hello again.")], model="small").ok
        harness.fields["model"] = "big"
        assert harness.ask(OPENING).ok and harness.ask(changed).ok
        assert not harness.ask(changed, fails(500, "Out of memory.")).ok
        history = [*long_history(), *step(900, log_text(900, 2000))]
        assert harness.ask(history, recalls(query="ZEBRA"), says("7319.")).ok
        end = prometheus.when_it_saw(5)
        shown, of_all = drawn(prometheus, "big", start, end), drawn(prometheus, ".*", start, end)
        variable = DASHBOARD["templating"]["list"][1]["query"]
        series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable).groups()
        assert prometheus.ask(f"label/{label}/values", **{"match[]": series}) == ["big", "other", "small"]

    done, each_minute = reports(proxy)[3:], 60 / (end - start)
    prompt, cached = sum(one.all_prompt or 0 for one in done), sum(one.all_cached or 0 for one in done)
    (miss,) = (miss for one in done for miss in one.misses)
    written, waits = shown["Tokens a second"].pop("written"), shown.pop("Waiting")
    expected = {
        "Cache hit rate": {"": cached / prompt},
        "Time lost to misses": {"": miss.seconds},
        "Failed requests": {"": 1},
        "Requests under way": {},
        "Requests a minute": {"ok": 3 * each_minute, "failed": each_minute},
        "Hit rate by model": {"big": cached / prompt},
        "Tokens a second": {"read": (prompt - cached) / (end - start)},
        "Tokens read again a minute, by cause": {"system_prompt": miss.tokens * each_minute},
        "Making room, a minute": dict.fromkeys(("continuations", "deferrals", "recalls"), each_minute),
    }
    assert shown == {title: pytest.approx(lines, rel=0.01) for title, lines in expected.items()}
    assert written * (end - start) > sum(one.completion or 0 for one in done)  # which has only first rounds
    assert len(waits) == 3 and all(map(math.isfinite, waits.values()))
    assert waits["big: first token, median"] <= waits["big: first token, 95%"]
    assert of_all["Requests a minute"]["ok"] == pytest.approx(4 * each_minute, rel=0.01)
