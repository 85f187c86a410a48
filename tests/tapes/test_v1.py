"""Version 1 tapes hold only the server's side. They give the harness what the release that recorded them gave it."""

import json
import re
import shutil
from pathlib import Path

import httpx
import pytest
import zstandard

from chapters import TapeTransport
from chapters.tapes import file
from tests.support.chat import SYSTEM, Harness, says, user

V1 = Path(__file__).parents[1] / "formats" / "v1"
NAMES = ["tiny-agent", "every-form-chat", "every-form-messages", "every-form-responses"]
RANDOM_ID = re.compile(r"msg_[0-9a-f]{32}")  # of a reply in the proxy's own words
JSON = {"content-type": "application/json"}


def calls_of(name):
    """Each request's path and body, with the status and the body of its reply."""
    return json.loads(zstandard.decompress((V1 / f"{name}.json.zst").read_bytes()))


def is_command(body):
    request = json.loads(body)
    return "::chapters" in json.dumps((request.get("messages") or request["input"])[-1])


def client_of(tape, **options):
    return httpx.Client(base_url="http://tape", headers=JSON, transport=TapeTransport(tape, **options))


def assert_same_replies(client, calls):
    for number, (path, body, status, reply) in enumerate(calls):
        if not is_command(body):
            response = client.post(path, content=body)
            assert response.status_code == status, f"request {number}: {response.text}"
            assert RANDOM_ID.sub("", response.text) == RANDOM_ID.sub("", reply), f"request {number}"


@pytest.mark.parametrize("name", NAMES)
def test_each_reply_is_the_same_byte_for_byte(name):
    assert_same_replies(client_of(V1 / f"{name}.tape"), calls_of(name))


def test_the_fixtures_have_every_form():
    views = "".join(exchange.taped.body.decode() for exchange in file.read(V1 / "every-form-chat.tape"))
    marks = "Conversation TOC", "Stored as", "rest in m", "Identical to", "as a terminal", "Excerpts from earlier"
    assert [mark for mark in (*marks, "The date is now", "put away under", "[REDACTED:") if mark not in views] == []


@pytest.mark.parametrize("name", NAMES[:2])
def test_the_proxy_replays_under_other_settings_and_answers_commands_itself(name, model, start_proxy):
    model.stop()
    env = {"CHAPTERS_RESULT_TOKENS": "200", "CHAPTERS_RECALL_ROUNDS": "1", "CHAPTERS_MANAGE_TOOL": "1"}
    proxy = start_proxy(model.url, "--replay", V1 / f"{name}.tape", "--window", 3000, env=env)
    with httpx.Client(base_url=proxy.url, headers=JSON, trust_env=False) as client:
        assert_same_replies(client, calls_of(name))
        for path, body, _, _ in calls_of(name):
            assert not is_command(body) or "[chapters]" in Harness(proxy.url).post(body.encode(), path=path).text
    assert "continued" in proxy.log()
    assert proxy.stop() == 0


def test_requests_replay_in_any_order():
    assert_same_replies(client_of(V1 / "tiny-agent.tape"), calls_of("tiny-agent")[::-1])


@pytest.mark.parametrize(
    ("number", "old", "new"),
    [
        (0, "export fails", "import fails"),
        (0, "coding agent", "poet"),
        (0, "Run a shell", "Run any"),
        (0, '"temperature": 0', '"temperature": 1'),
        (0, '"max_tokens": 4096', '"max_tokens": 10'),
        (2, "export lost shard 7", "export lost shard 77"),  # in the middle of a deferred result
        (6, "export fails", "import fails"),  # which is archived by then
        (11, "Which shard", "Which table"),
    ],
)
def test_a_changed_request_is_a_miss(number, old, new):
    path, body, _, _ = calls_of("tiny-agent")[number]
    assert old in body
    response = client_of(V1 / "tiny-agent.tape").post(path, content=body.replace(old, new))
    assert response.json()["error"]["code"] == "tape_miss"


def test_a_step_that_was_left_out_of_the_archived_part_is_a_miss():
    path, body, _, _ = calls_of("tiny-agent")[7]
    request = json.loads(body)
    del request["messages"][2:4]
    assert client_of(V1 / "tiny-agent.tape").post(path, json=request).status_code == 400


def test_masks_apply_and_are_suggested():
    calls = [[path, body.replace(" ms", "0 ms"), *reply] for path, body, *reply in calls_of("tiny-agent")]
    refusal = client_of(V1 / "tiny-agent.tape").post(calls[1][0], content=calls[1][1]).json()["error"]["message"]
    assert "the mask 'durations'" in refusal
    assert_same_replies(client_of(V1 / "tiny-agent.tape", masks=["durations"]), calls)


@pytest.mark.parametrize("name", ["again.tape", "again.yaml"])
def test_a_converted_tape_gives_the_same_replies(name, tmp_path):
    file.convert(V1 / "every-form-chat.tape", tmp_path / name)
    assert_same_replies(client_of(tmp_path / name), calls_of("every-form-chat"))


def test_extending_keeps_the_old_exchanges_and_the_old_file(model, start_proxy, tmp_path):
    tape = Path(shutil.copy(V1 / "tiny-agent.tape", tmp_path))
    proxy = start_proxy(model.url, "--replay", tape, "--on-miss", "record")
    with Harness(proxy.url, model) as harness:
        asked = harness.body([SYSTEM, user("Say hello.")])
        reply = harness.ask(asked["messages"], says("Hello."))
    assert proxy.stop() == 0
    assert (tmp_path / "tiny-agent.tape.~1~").read_bytes() == (V1 / "tiny-agent.tape").read_bytes()
    assert_same_replies(
        client_of(tape), [*calls_of("tiny-agent"), ["/v1/chat/completions", json.dumps(asked), 200, reply.raw.decode()]]
    )
