"""The machine that a bench models: the speeds that were given, else those measured for the user's model."""

from dataclasses import dataclass

from chapters.codec import Json
from chapters.features import pace_report
from chapters.settings import Settings
from chapters.window.speed import Curve, Speeds

_USUAL = Speeds(reading=Curve(1 / 100), writing=Curve(1 / 10))  # a large model on a small GPU


@dataclass(frozen=True)
class Given:
    """What the user said of reading or of writing: tokens a second in an empty window, and the depth that halves it."""

    rate: float | None = None
    halved_at: int | None = None

    def applied_to(self, curve: Curve | None) -> Curve | None:
        """A rate with no depth holds at every depth."""
        if self.rate:
            curve = Curve(1 / self.rate)
        return Curve(curve.base, curve.base / self.halved_at) if curve and self.halved_at else curve


@dataclass(frozen=True)
class Machine:
    """The curves that times are modelled by. Those that were not given are the `measured` model's, if there is one."""

    speeds: Speeds
    measured: str | None

    def as_json(self) -> Json:
        fields: Json = {"speeds_of": self.measured}
        for name, curve in (("prefill", self.speeds.reading), ("decode", self.speeds.writing)):
            if curve:
                fields |= {f"{name}_rate": round(curve.rate(0), 6), f"{name}_halved_at": _halved_at(curve)}
        return fields

    def __str__(self) -> str:
        kinds = ("reads", self.speeds.reading), ("writes", self.speeds.writing)
        rates = " and ".join(f"{verb} {_in_words(curve)}" for verb, curve in kinds if curve)
        if not rates:
            return "The whole task's time needs --decode-rate."
        origin = f", from the speeds measured for {self.measured}" if self.measured else ""
        return f"The model {rates}{origin}."


def choose(settings: Settings, model: str, reading: Given, writing: Given, real: bool) -> Machine:
    """Return the machine to model. A `real` server does its own reading, and nothing is assumed of its writing."""
    is_given = writing.rate and (real or reading.rate)
    found = None if is_given else pace_report.measured_speeds(settings, model, settings.server_root if real else "")
    name, measured = found or (None, Speeds())
    if real:
        return Machine(Speeds(writing=writing.applied_to(measured.writing)), name)
    curves = (
        reading.applied_to(measured.reading or _USUAL.reading),
        writing.applied_to(measured.writing or _USUAL.writing),
    )
    return Machine(Speeds(*curves), name)


def _halved_at(curve: Curve) -> int | None:
    return round(curve.base / curve.slope) if curve.slope else None


def _in_words(curve: Curve) -> str:
    return f"{round(curve.rate(0), 2):,g} tokens/s" + (f" (halved at {_halved_at(curve):,})" if curve.slope else "")
