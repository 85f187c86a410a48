"""An agent's plan, from the calls that keep it: lists that are sent whole, and trackers that take an item at a time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from chapters.codec import Json
from chapters.conversation.activity import first_string
from chapters.conversation.message import Message, ToolCall

_PLANNING = re.compile(r"todo|plan|task", re.I)
_TITLES = ("content", "step", "subject", "title", "text", "description")
_IDS = ("taskId", "task_id", "id")
_FINISHED = ("completed", "complete", "done", "cancelled", "canceled", "closed", "x")
_CHECKBOX = re.compile(r"\s*(?:[-*]|\d+\.)? *\[(.)\] *(.+)")


@dataclass(frozen=True)
class Item:
    title: str
    status: str = ""

    @property
    def is_finished(self) -> bool:
        return self.status.lower() in _FINISHED


@dataclass
class Plan:
    """Items by their id, as of the reply numbered `number`."""

    number: int = 0
    items: dict[str, Item] = field(default_factory=dict)


def latest_plan(calls: Iterable[tuple[int, ToolCall, Message]]) -> Plan:
    """The plan after these calls, each with its reply's number and its result."""
    plan = Plan()
    for number, call, result in calls:
        values = call.values or {}
        listed = _whole_list(call.name, values)
        if listed is not None:
            plan = Plan(number, listed)
        elif _PLANNING.search(call.name) and _apply(plan.items, values, result):
            plan.number = number
    return plan


def _whole_list(tool: str, values: Json) -> dict[str, Item] | None:
    """A list whose items each have a title and a status is a plan, whatever the tool is called."""
    for name, value in values.items():
        if isinstance(value, list) and value:
            has_statuses = all(isinstance(item, dict) and "status" in item and _title(item) for item in value)
            if has_statuses or (_PLANNING.search(tool) and _PLANNING.search(name)):
                return {_id(item) or f"#{index}": _item(item) for index, item in enumerate(value)}
        elif isinstance(value, str) and name in ("plan", "todos", "task_progress") and len(value.split()) > 1:
            return {f"#{index}": _line_item(line) for index, line in enumerate(value.splitlines()) if line.strip()}
    return None


def _apply(items: dict[str, Item], values: Json, result: Message) -> bool:
    """Add or update one item, and say whether the call did either. A new item's id is in its result."""
    name, status, title = _id(values), first_string(values, ("status",)), first_string(values, ("subject", "title"))
    if name in items and status == "deleted":
        del items[name]
    elif name in items and (status or title):
        items[name] = replace(items[name], status=status or items[name].status, title=title or items[name].title)
    elif title and not name:
        given = re.search(r"\d+", result.text.replace(title, "")[:200])
        details = first_string(values, ("description",))
        items[given[0] if given else f"#{len(items)}"] = Item(f"{title}: {details}" if details else title, status)
    else:
        return False
    return True


def _id(item: object) -> str:
    return next((str(item[name]) for name in _IDS if name in item), "") if isinstance(item, dict) else ""


def _title(item: Json) -> str:
    return first_string(item, _TITLES)


def _item(item: object) -> Item:
    return Item(_title(item), str(item.get("status", ""))) if isinstance(item, dict) else Item(str(item))


def _line_item(line: str) -> Item:
    box = _CHECKBOX.fullmatch(line)
    return Item(box[2], box[1].strip()) if box else Item(line.strip())
