"""The redactor for whatever leaves the store: tapes, published files and hits from another conversation.

A marker names only the kind of secret, so it is the same on every machine and confirms no guess. Lines keep their
numbers, and time is linear in the size of the text.

`scan` collects evidence from `formats`, `private_keys`, `assignments`, `rows` and `places`, which judge by `names`
and `values`. `redactor` remembers what was found, has `repeats` find it elsewhere, and writes the markers.
`vendors` adds a maintained rule set for what is published.
"""

from chapters.redaction.redactor import Redactor, is_credential, redact, redact_json, secrets_in

__all__ = ["Redactor", "is_credential", "redact", "redact_json", "secrets_in"]
