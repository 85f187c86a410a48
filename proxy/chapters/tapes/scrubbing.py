"""Turning a recording into an exchange that is fit to commit."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from cachetools import LRUCache

from chapters import codec
from chapters.redaction import Redactor, is_credential
from chapters.tapes import streams
from chapters.tapes.counting import Abridger
from chapters.tapes.exchange import Exchange, Recording
from chapters.tapes.request import Field, Part, TapedRequest, part_of, taped_form

_CONVERSATION = re.compile(r"(?<=This continues conversation )\w+")
_ARTIFACT = re.compile(r"(?:artifact|Stored as) ([0-9a-f]{12})\b")
_STORED_FILE = re.compile(r"(?<= · file ).+?(?=(?:artifacts|chapters)[/\\])\S*[^\s.\]]")
_WORD = re.compile(r"""[^\s"'\\…]+""")
_TELLING = 8  # characters of a secret
_REMEMBERED = 8192


class Scrubber:
    """The redaction of one recording. A secret that one exchange gives away is removed from the others too.

    `keys` are the proxy's own, and `keep` lists values that are never redacted. It is for one thread at a time.
    """

    def __init__(self, keys: Iterable[str], keep: Collection[str]) -> None:
        self._keys: set[str] = set()
        self._keep = keep
        self._is_credential = cache(is_credential)
        self._redactor = Redactor(keep=keep, keep_guessable=True)
        self._parts: LRUCache[tuple[str, Part], Part] = LRUCache(_REMEMBERED)
        self._abridger = Abridger()
        self._learn_keys(keys)

    @property
    def secrets(self) -> frozenset[str]:
        """The values that have been found to be secret so far."""
        return frozenset([*self._keys, *self._redactor.secrets])

    def exchange(self, number: int, recording: Recording) -> tuple[Exchange, list[str]]:
        """The exchange, and the kinds of secret that its answer lost."""
        self._learn_keys(recording.request.keys)
        asked = taped_form(recording.request)
        taped = self._request(asked)
        before = self._redactor.removed.copy()
        answer = streams.redacted(recording.answer, self._redactor, taped != asked)
        kinds = sorted(self._redactor.removed - before)
        if not kinds and taped != asked and answer.body != recording.answer.body:
            kinds = ["tokens that spell a secret in the request"]
        server = [self._call(place, call) for place, call in enumerate(recording.server, 1)]
        return Exchange(number, recording.time, taped, answer, server), kinds

    def without(self, secrets: Collection[str], exchanges: Sequence[Exchange]) -> list[Exchange]:
        """Exchanges that were scrubbed before these secrets were known, scrubbed again where they hold one."""
        spellings = {spelling for secret in secrets for spelling in (secret, part_of(secret).decode()[1:-1])}

        def holds(text: str) -> bool:
            return any(spelling in text for spelling in spellings)

        @cache
        def clean(part: Part) -> Part:
            return part_of(self._redactor.json(codec.loads(part))) if holds(part.decode()) else part

        def again(exchange: Exchange) -> Exchange:
            taped, answer = replace(exchange.taped, fields=exchange.taped.map(clean)), exchange.answer
            if taped != exchange.taped or any(map(holds, streams.strings_in(answer))):
                answer = streams.redacted(answer, self._redactor, taped != exchange.taped)
            return replace(exchange, taped=taped, answer=answer, server=list(map(again, exchange.server)))

        for key, part in list(self._parts.items()):
            self._parts[key] = clean(part)
        return list(map(again, exchanges))

    def _call(self, number: int, call: Recording) -> Exchange:
        asked = without_store_names(taped_form(self._abridger.call(call.request)))
        taped = self._request(asked)
        taped = replace(taped, fields=taped.map(self._without_cut_secrets))
        answer = self._abridger.answer(taped, call.answer)
        return Exchange(number, call.time, taped, streams.redacted(answer, self._redactor, taped != asked))

    def _without_cut_secrets(self, part: Part) -> Part:
        """The proxy cuts texts short, and the start or the end of a secret may no longer look like one."""
        ends = _ends_of(self.secrets)
        return _without_words_that_have(ends, part) if ends else part

    def _learn_keys(self, keys: Iterable[str]) -> None:
        for key in set(keys) - self._keys:
            if key not in self._keep and self._is_credential(key):
                self._keys.add(key)
                self._redactor.add_key(key)
                self._parts.clear()

    def _request(self, asked: TapedRequest) -> TapedRequest:
        for name, value in asked.fields.items():  # a later message may give away a secret that an earlier one holds
            for key in _named(name, value):
                if key not in self._parts:
                    self._redactor.learn(codec.loads(key[1]), key[0])
        fields = {name: self._field(name, value) for name, value in asked.fields.items()}
        return replace(asked, path=self._redactor.text(asked.path), fields=fields)

    def _field(self, name: str, value: Field) -> Field:
        parts = tuple(map(self._part, _named(name, value)))
        return parts if isinstance(value, tuple) else parts[0]

    def _part(self, key: tuple[str, Part]) -> Part:
        if key not in self._parts:
            self._parts[key] = part_of(self._redactor.json(codec.loads(key[1]), key[0]))
        return self._parts[key]


def without_store_names(taped: TapedRequest) -> TapedRequest:
    """A call to the server, without the names that the proxy took from its store."""

    def plain(part: Part) -> Part:
        if not any(word in part for word in (b"artifact", b"Stored as", b"conversation", b" file ")):
            return part
        return part_of(codec.map_strings(codec.loads(part), without_names))

    return replace(taped, fields=taped.map(plain))


def without_names(text: str) -> str:
    """A conversation's id depends on the store's salt. An artifact's is a hash of text that was never redacted."""
    for artifact in set(_ARTIFACT.findall(text)[:100]):
        text = text.replace(artifact, "<artifact>")
    return _CONVERSATION.sub("<id>", _STORED_FILE.sub("<path>", text))


@lru_cache(maxsize=1)
def _ends_of(secrets: frozenset[str]) -> frozenset[str]:
    long = [secret for secret in secrets if len(secret) > _TELLING]
    return frozenset(end for secret in long for end in (secret[:_TELLING], secret[-_TELLING:]))


@lru_cache(maxsize=_REMEMBERED)
def _without_words_that_have(ends: frozenset[str], part: Part) -> Part:
    def clean(text: str) -> str:
        found = [end for end in ends if end in text]
        if not found:
            return text
        return _WORD.sub(lambda word: "[REDACTED:secret]" if any(end in word[0] for end in found) else word[0], text)

    return part_of(codec.map_strings(codec.loads(part), clean))


def _named(name: str, value: Field) -> list[tuple[str, Part]]:
    """A field's parts, each with the name that the redactor is to know it by."""
    return [("", part) for part in value] if isinstance(value, tuple) else [(name, value)]
