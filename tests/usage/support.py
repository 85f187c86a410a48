from collections import defaultdict

import httpx
from prometheus_client.parser import text_string_to_metric_families

from chapters.store.database import Store
from chapters.usage import report
from chapters.usage.miss import Miss
from tests.support.chat import log_text, says, steps, system, user
from tests.support.proxy import Proxy

LONG_SYSTEM = system(f"You are a coding agent.\nBranch: main\n{log_text('rules', 40)}")
OPENING = [LONG_SYSTEM, user("Fix the export."), *steps(3, lines=25)]
NEXT_STEP = steps(1, start=3, lines=25)
NEXT_TURN = [says("Fixed."), user("Now the import.")]


def reports(proxy: Proxy) -> list[report.RequestStats]:
    return report.latest(Store(proxy.store, readonly=True), 1000)


def last_misses(proxy: Proxy) -> list[Miss]:
    return list(reports(proxy)[-1].misses)


def causes(proxy: Proxy) -> list[str]:
    return [miss.cause for miss in last_misses(proxy)]


def get(proxy: Proxy, path: str, **options) -> httpx.Response:
    return httpx.get(proxy.url + path, headers=proxy.as_owner, trust_env=False, **options)


def metrics(proxy: Proxy) -> dict[str, float]:
    """Each series, as `name` or `name/label`, added up over the models."""
    families = text_string_to_metric_families(get(proxy, "/metrics").raise_for_status().text)
    sums = defaultdict(float)
    for sample in (sample for family in families for sample in family.samples):
        labels = [value for name, value in sample.labels.items() if name != "model"]
        sums["/".join([sample.name.removeprefix("chapters_"), *labels])] += sample.value
    return dict(sums)
