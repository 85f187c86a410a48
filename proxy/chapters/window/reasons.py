"""Why a view was continued."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """The values are stored with each request."""

    FULL = "full"
    SPEED = "speed"
    ASKED = "asked"
    REFUSED = "refused"
    RENEWED = "renewed"
    BETWEEN_TURNS = "between_turns"
    CUT_OFF = "cut_off"
    UNRECORDED = "unrecorded"

    @property
    def words(self) -> str:
        return _WORDS[self]


class Continued(NamedTuple):
    """One continuation, with the prompt's tokens before and after it."""

    before: int
    after: int
    reason: Reason


_WORDS = {
    Reason.FULL: "the window was full",
    Reason.SPEED: "depth cost more than continuing",
    Reason.ASKED: "it was asked for",
    Reason.REFUSED: "the server refused the prompt",
    Reason.RENEWED: "the client changed its instructions or other quoted text",
    Reason.BETWEEN_TURNS: "the window was nearly full between turns",
    Reason.CUT_OFF: "the window cut a reply off",
    Reason.UNRECORDED: "the reason was not recorded",
}
