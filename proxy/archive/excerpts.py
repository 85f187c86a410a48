"""Archived text that the proxy attaches to a new user message."""

from proxy.archive.references import Past
from proxy.window.context import Context
from proxy.window.view import View


def excerpts_for(past: Past, view: View, context: Context) -> str:
    """The note for the view's newest message, which is from the user. Empty when nothing matches well."""
    return ""
