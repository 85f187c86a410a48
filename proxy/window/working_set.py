"""The parts of files that the agent is likely to edit next."""

from proxy.window.context import Context


def files_in_hand(cut: int, tokens: int, context: Context) -> str:
    return ""
