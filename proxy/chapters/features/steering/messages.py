"""The commands that reach other conversations: sending one a message, and proposing a rule for all."""

import re

from chapters.errors import ChaptersError
from chapters.features.steering import journal
from chapters.features.steering.context import CommandContext
from chapters.features.steering.state import Delivery, Outcome
from chapters.store import artifacts, catalog, lineage, rules
from chapters.store.database import Store
from chapters.window.view import Artifact

LONGEST = 8000  # characters

_SUBCOMMAND = re.compile(r"list|(?:approve|revoke) [0-9a-f]{4,64}|add [\"“'].*", re.S)  # of `chapters rule`


def deliver(
    store: Store, target: str, text: str, sender: str = "the user, from outside the chat", project: str = ""
) -> Outcome:
    """Queue a message for a conversation. `target` is an exact id, since a message cannot be taken back."""
    if not 0 < len(text.strip()) <= len(text) <= LONGEST:
        raise ChaptersError(f"A message has 1 to {LONGEST:,} characters; this one has {len(text):,}.")
    if not catalog.exists(store, target, project):
        raise ChaptersError(f"There is no conversation with exactly the id {target[:64]!r}.", 404)
    history = lineage.load(store, target)
    artifact = Artifact(len(history.keys), text)
    artifacts.save(store, history, [artifact])
    journal.file(store, target, Outcome("", effects=(Delivery(sender, text, artifact.id),)))
    return Outcome(f"The message goes to {target} with its next request.", {"sent": target}, changes=True)


def send(context: CommandContext, conversation: str, text: str) -> Outcome:
    if context.asker == "owner":
        return deliver(context.store, conversation, text)
    scope = context.history.scope
    if context.asker == "tool" and not scope.project:
        raise ChaptersError("A model can send messages only within a project, and this conversation is in none.")
    if not catalog.in_scope(context.store, conversation, scope):
        raise ChaptersError(f"There is no conversation {conversation[:64]!r} under this API key and project.", 404)
    who = "the model" if context.asker == "tool" else "the user"
    return deliver(context.store, conversation, text, f"{who} in conversation {context.history.conversation}")


def propose_rule(context: CommandContext, text: str, category: str = "general") -> Outcome:
    if _SUBCOMMAND.fullmatch(text):
        raise ChaptersError(
            "Here `rule TEXT` only proposes a rule. A person lists, approves and revokes them on the dashboard, or "
            "with `chapters rule` in a terminal."
        )
    author = "model" if context.asker == "tool" else "person"
    rule = rules.add(context.store, context.history.scope.project, text, category, author)
    waiting = f"It does nothing until a person runs `chapters rule approve {rule.id}` or approves it on the dashboard."
    return Outcome(
        f"Rule {rule.id} is written. {'It is approved already.' if rule.approved else waiting}", {"rule": rule.id}
    )
