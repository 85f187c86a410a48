"""The measured speeds as people are shown them, with the prompt size at which the proxy continues for speed."""

from collections.abc import Sequence
from dataclasses import dataclass

from chapters.conversation.identity import History, Scope
from chapters.errors import ChaptersError
from chapters.features import pacing, speeds
from chapters.features.speeds import Measurements
from chapters.settings import Settings
from chapters.store import requests
from chapters.store.database import DATABASE, Store
from chapters.usage import report, summary
from chapters.usage.doctor.check import Check
from chapters.usage.report import RequestStats
from chapters.usage.summary import Selection
from chapters.window import budget, speed
from chapters.window.context import Context, TokenCounter
from chapters.window.speed import Curve, Speeds


@dataclass(frozen=True)
class Rate:
    """Tokens a second, with `depth` tokens before them."""

    depth: int
    tokens_per_second: float


@dataclass(frozen=True)
class Pace:
    """One model's rates at the least and the greatest depth that was measured, or one rate where they are alike.

    `rates` has them in words. The proxy continues for speed past `continues_at` tokens, or `policy` says why not.
    """

    model: str
    server: str
    reading: list[Rate]
    writing: list[Rate]
    rates: str
    continues_at: int | None
    policy: str


def paces(store: Store, settings: Settings, selection: Selection) -> list[Pace]:
    """Return the pace of each measured model that the selected requests used, for the window that it last had."""
    where, parameters = selection.where
    found = []
    for server in speeds.servers(store):
        for model, measured in speeds.load(store, server).items():
            latest = report.latest(
                store, 1, f"{where} AND model = ? AND window AND parts != '{{}}'", [*parameters, model]
            )
            found += [_pace(server, measured, request, settings) for request in latest]
    return found


def measured_speeds(settings: Settings, model: str, server: str = "") -> tuple[str, Speeds] | None:
    """Return the name and the curves of `model`, or else of the one last used, on `server` or else on any."""
    if not _has_store(settings):
        return None
    store = Store(settings.store_path, readonly=True)
    name = model or requests.last_model(store) or ""
    roots = [server] if server else [settings.server_root, *speeds.servers(store)]
    measured = next(filter(None, (speeds.load(store, root).get(name) for root in roots)), None)
    return (name, measured.speeds()) if measured else None


def checks(settings: Settings, model: str) -> list[Check]:
    """Return what `doctor` says of the models that were measured on this server, or of the one that is named."""
    if not _has_store(settings):
        return []
    try:
        store = Store(settings.store_path, readonly=True)
        measured = paces(store, settings, Selection())
        reasons = summary.reasons(store, Selection())
    except ChaptersError as error:
        return [Check("speed", "skip", str(error))]
    ours = [pace for pace in measured if pace.server == settings.server_root and model in ("", pace.model)]
    found = [Check("speed", "ok", f"{pace.model} {pace.rates}. {pace.policy}") for pace in ours]
    if reasons:
        found.append(Check("continuations", "ok", "; ".join(f"{each.words} ({each.count:,})" for each in reasons)))
    return found


def _has_store(settings: Settings) -> bool:
    return (settings.store_path / DATABASE).exists()


def _pace(server: str, measured: Measurements, request: RequestStats, settings: Settings) -> Pace:
    curves, header = measured.speeds(), request.parts["header"] + request.parts["tools"]
    shares = budget.budget_for(request.window or 0, header, 0, settings)
    limit = pacing.depth_limit(curves, Context(History(Scope("", "", ""), ""), settings, shares, TokenCounter(), True))
    if limit:
        policy = f"The proxy continues for speed past {limit:,} tokens, in a window of {shares.window:,}."
    elif settings.fill_window:
        policy = "The proxy fills the window, since fill_window is set."
    elif any(curve and curve.slope for curve in (curves.reading, curves.writing)) and curves.writing:
        policy = f"The proxy fills the window of {shares.window:,} tokens, since continuing sooner would save little."
    else:
        policy = "The proxy fills the window, since depth has not been seen to slow this model's writing."
    reading, writing = _rates(curves.reading, measured.reading), _rates(curves.writing, measured.writing)
    rates = "; ".join(f"{verb} {_in_words(each)}" for verb, each in (("reads", reading), ("writes", writing)) if each)
    return Pace(request.model, server, reading, writing, rates, limit, policy)


def _rates(curve: Curve | None, samples: speed.Samples) -> list[Rate]:
    if curve is None:
        return []
    shallowest, deepest = min(samples) * speed.BAND, (max(samples) + 1) * speed.BAND
    return [
        Rate(depth, round(curve.rate(depth), 1)) for depth in ((shallowest, deepest) if curve.slope else (deepest,))
    ]


def _in_words(rates: Sequence[Rate]) -> str:
    first, last = (f"{rate.tokens_per_second:,g}" for rate in (rates[0], rates[-1]))
    if len(rates) == 1:
        return f"{first} tokens/s up to a depth of {rates[0].depth:,}"
    return f"{first} tokens/s at a depth of {rates[0].depth:,} and {last} at {rates[-1].depth:,}"
