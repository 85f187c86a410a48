"""What the proxy did while a harness ran, from the ledger."""

from collections.abc import Sequence

from chapters.store.database import Store
from chapters.usage.report import RequestStats
from chapters.usage.summary import Selection, recent

_NO_LIMIT = -1


def requests_since(store: Store, project: str, began: float) -> list[RequestStats]:
    """Nothing in a request says which launch it came from, so these include those of any other agent in the project."""
    return recent(store, Selection(project, since=began), _NO_LIMIT)


def described(requests: Sequence[RequestStats]) -> list[str]:
    if not requests:
        return ["No request reached the proxy."]
    conversations = {request.conversation for request in requests}
    failed = [request for request in requests if request.status not in (200, 499)]
    continuations = [before - after for request in requests for before, after in request.continuations]
    deferrals = [before - after for request in requests for _, before, after in request.deferrals]
    recalls = sum(request.recalls for request in requests)
    measured = [request for request in requests if request.all_cached is not None]
    prompt, cached = sum(each.all_prompt or 0 for each in measured), sum(each.all_cached or 0 for each in measured)

    latest = requests[-1].conversation
    lines = [f"Requests: {len(requests):,}. Conversations: {len(conversations):,}; try `chapters show {latest}`."]
    if failed:
        lines.append(f"Failed: {len(failed):,}, the last with {failed[-1].status}. {failed[-1].failure}".rstrip())
    if prompt:
        lines.append(f"The cache saved reading {cached:,} of {prompt:,} prompt tokens ({cached / prompt:.0%}).")
    if continuations:
        lines.append(f"Continuations: {len(continuations):,}, which freed {sum(continuations):,} tokens of the window.")
    if deferrals:
        lines.append(f"Deferrals: {len(deferrals):,}, which saved reading {sum(deferrals):,} tokens.")
    if recalls:
        lines.append(f"Recalls: {recalls:,}.")
    return lines
