"""Keys in the hundreds of formats that Kingfisher's maintained rules know. Scanning is offline."""

from functools import cache

from kingfisher_sdk import Scanner

from chapters.redaction import values
from chapters.redaction.plain import Plain


def keys_in(text: str) -> list[str]:
    """Only generated values count. Its rules for passwords and URLs take dummies too, and more than the secret."""
    found = _scanner().scan(Plain(text).text.encode(errors="replace"))
    keys = (finding.secret for finding in found if finding.visible)
    return [key for key in keys if values.may_be_secret(key) and any(map(values.is_random, (key, key[-16:])))]


@cache
def _scanner() -> Scanner:
    return Scanner()
