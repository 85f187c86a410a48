"""Past a limit a request is refused by name, within a cap on the proxy's memory, and the proxy goes on serving."""

import gzip
import http.client
import json
import sys
import zlib

import psutil
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from chapters import codec
from chapters.engine.intake import MOST_MESSAGES
from chapters.http.body import LARGEST_BODY
from tests.server.story import START
from tests.support.chat import TOOLS, Harness, result, says, step, user
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

MEMORY = 768 << 20
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}
MEBIBYTE = b" " * (1 << 20)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with ModelServer() as model, Proxy(model.url, tmp_path_factory.mktemp("limits") / "store") as proxy:
        if sys.platform == "linux":  # only Linux can limit a running process
            psutil.Process(proxy.process.pid).rlimit(psutil.RLIMIT_DATA, (MEMORY, MEMORY))
        yield proxy, model


@pytest.fixture
def harness(capped):
    proxy, model = capped
    with Harness(proxy.url, model) as client:
        yield client
        assert client.ask(START).ok
    assert "Error" not in proxy.log()


def assert_refused(outcome, status, says):
    assert (outcome.status, outcome.visits) == (status, []), outcome
    assert says in outcome.error["message"]


def body_with(harness, value, *messages, **fields):
    """A request with `value` wherever it says "HERE"."""
    return json.dumps(harness.body([*START, *messages], **fields)).encode().replace(b'"HERE"', value)


def calling(*arguments):
    calls = [{"id": "a", "type": "function", "function": {"name": "bash", "arguments": each}} for each in arguments]
    return says(None, *calls), result("a", "ok")


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_body_is_read_unless_it_is_broken(proxy, harness, encoding):
    body, headers = COMPRESSORS[encoding](json.dumps(harness.body(START)).encode()), {"content-encoding": encoding}
    assert harness.post(body, headers).prompt == START
    for broken in (body[: len(body) // 2], b"Not compressed."):
        assert_refused(harness.post(broken, headers), 400, "request")


def test_an_unknown_encoding_is_named(harness):
    assert_refused(harness.post(b"{}", {"content-encoding": "lzma"}), 415, "lzma")


def test_a_body_that_inflates_past_the_cap_is_refused_on_every_route(capped, harness):
    deflater = zlib.compressobj()
    first, block = (deflater.compress(MEBIBYTE) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    bombs = {name: COMPRESSORS[name](MEBIBYTE) * 2048 for name in ("gzip", "zstd")} | {"deflate": first + block * 2047}
    paths = "/v1/chat/completions", "/v1/messages/count_tokens", "/v1/embeddings"
    for (encoding, bomb), path in zip(bombs.items(), paths, strict=True):
        assert_refused(harness.post(bomb, {"content-encoding": encoding}, path), 413, "128 MiB")
    headers = {"content-encoding": "zstd", **capped[0].as_owner}
    assert_refused(harness.post(bombs["zstd"], headers, "/chapters/send/x"), 413, "1 MiB")


def test_a_body_that_says_it_is_too_large_is_refused_unread(capped):
    connection = http.client.HTTPConnection("127.0.0.1", capped[0].port, timeout=60)
    connection.request("POST", "/v1/chat/completions", headers={"content-length": LARGEST_BODY + 1})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_of_no_stated_length_is_refused_when_it_gets_too_large(harness):
    assert_refused(harness.post(MEBIBYTE for _ in range(130)), 413, "128 MiB")


@pytest.mark.parametrize("depth", [codec.DEEPEST - 10, codec.DEEPEST + 1, 1_000_000])
def test_nesting(harness, depth):
    nested = "[" * depth + "]" * depth
    for body in (
        body_with(harness, nested.encode(), says("Yes.", novel="HERE"), user("And?")),
        body_with(harness, nested.encode(), tools=[TOOLS[0] | {"novel": "HERE"}]),
        body_with(harness, b"", *calling(f'{{"a": {nested}}}')),
    ):
        if depth < codec.DEEPEST:
            assert harness.post(body).ok
        else:
            assert_refused(harness.post(body), 400, "nested")


def test_a_call_that_was_cut_off_among_its_brackets_is_repaired_and_not_refused(harness):
    assert "invalid_arguments" in str(harness.ask([*START, *calling('{"a": ' + "[" * 300 + "]" * 250)]).prompt)


def test_values_that_would_decode_into_gigabytes(harness):
    many = "[" + "{}," * 900_000 + "{}]"
    for body in (
        body_with(harness, b"[%b]" % b",".join([many.encode()] * 16), says("Yes.", novel="HERE"), user("And?")),
        body_with(harness, b"", *calling(*[f'{{"a": {many}}}'] * 16)),
    ):
        assert_refused(harness.post(body), 400, "2,000,000 values")


def test_too_many_messages(harness):
    messages = b",".join([b'{"role":"user","content":""}'] * MOST_MESSAGES)
    assert_refused(harness.post(body_with(harness, messages, "HERE")), 400, "the limit is 200,000")


def test_a_regex_that_would_never_end_is_stopped(harness):
    history = [*START, *step(0, "a" * 60 + "!")]
    assert "took over 2 seconds" in harness.recall(history, query="/(a|aa)+$/")
    assert "repeats too much" in harness.recall(history, query="/((a{1000}){1000}){1000}/")


def depth_of(value):
    inside = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth_of, inside), default=0) if isinstance(value, dict | list) else 0


TEXTS = st.text('[]{},"\\a', max_size=8)
VALUES = st.recursive(TEXTS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3))


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(VALUES, st.integers(1, 9))
def test_depth_is_told_exactly_whatever_the_strings_hold_and_wherever_slices_end(value, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codec, "_SLICE", size)
        patch.setattr(codec, "DEEPEST", depth_of(value) + 1)
        codec.check_shape(codec.dumps([value]))
        with pytest.raises(ValueError, match="nested"):
            codec.check_shape(codec.dumps([[value]]))
