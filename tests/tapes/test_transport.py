"""`TapeTransport` under the real clients. Each test records from the scripted server, stops it and replays."""

import asyncio
import warnings
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx
import httpx2
import openai
import pytest

from chapters import ChaptersError, TapeTransport
from chapters.tapes import file, streams
from tests.support.chat import says, user
from tests.support.model import Reply, cut_short

CHAT = "/v1/chat/completions"
TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"
ASKED = {"model": "local", "messages": [user("Well?")], "max_tokens": 99}


@pytest.fixture(params=["run.tape", "run.yaml"])
def tape(request, tmp_path):
    return tmp_path / request.param


def with_openai(url, transport, stream):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none", http_client=httpx2.Client(transport=transport)) as client:
        reply = client.chat.completions.create(**ASKED, stream=stream)
        return [chunk.model_dump() for chunk in (reply if stream else [reply])]


def with_anthropic(url, transport, stream):
    with anthropic.Anthropic(base_url=url, api_key="none", http_client=httpx2.Client(transport=transport)) as client:
        reply = client.messages.create(**ASKED, stream=stream)
        return [event.model_dump() for event in (reply if stream else [reply])]


def with_httpx(url, transport, stream):
    with httpx.Client(transport=transport) as client:
        return client.post(url + CHAT, json=ASKED | {"stream": stream}).raise_for_status().text


async def with_async_openai(url, transport, stream):
    http = httpx2.AsyncClient(transport=transport)
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", http_client=http) as client:
        reply = await client.responses.create(model="local", input="Well?", stream=stream)
        return [event.model_dump() async for event in reply] if stream else reply.model_dump()


async def with_async_anthropic(url, transport, stream):
    http = httpx2.AsyncClient(transport=transport)
    async with anthropic.AsyncAnthropic(base_url=url, api_key="none", http_client=http) as client:
        reply = await client.messages.create(**ASKED, stream=stream)
        return [event.model_dump() async for event in reply] if stream else reply.model_dump()


async def with_async_httpx(url, transport, stream):
    async with httpx.AsyncClient(transport=transport) as client:
        return (await client.post(url + CHAT, json=ASKED | {"stream": stream})).raise_for_status().text


CLIENTS = [with_openai, with_anthropic, with_httpx, with_async_openai, with_async_anthropic, with_async_httpx]


def ask(url, transport, text="Well?", headers=None, **fields):
    body = ASKED | {"messages": [user(text)]} | fields
    return httpx.Client(transport=transport).post(url + CHAT, json=body, headers=headers)


def said(response):
    return response.json()["choices"][0]["message"]["content"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_the_same_reply_with_no_server(model, tape, client, stream):
    def run(mode):
        outcome = client(model.url, TapeTransport(tape, mode), stream)
        return asyncio.run(outcome) if asyncio.iscoroutine(outcome) else outcome

    model.script(says("Yes, é😀 indeed."))
    live = run("record")
    model.stop()
    assert "Yes" in str(live)
    assert [exchange.answer.end for exchange in file.read(tape)] == ["complete"]
    assert run("replay") == live


def test_a_miss_is_a_refusal_with_the_difference_and_is_not_retried(model, tape):
    ask(model.url, TapeTransport(tape, "record"), "Well, then?", stream=False)
    transport = TapeTransport(tape)
    with pytest.raises(openai.BadRequestError, match=r"(?s)messages\[0\].content.*Well, then\?.*Well\?"):
        with_openai(model.url, transport, stream=False)
    assert len(transport.misses) == len(model.generations) == 1


def test_recording_starts_afresh_and_extending_asks_only_for_what_is_new(model, tape):
    model.script(says("Old."), says("New."), says("More."))
    for _ in range(2):
        ask(model.url, TapeTransport(tape, "record"))
    extending = TapeTransport(tape, "extend")
    assert [said(ask(model.url, extending, text)) for text in ("Well?", "And?")] == ["New.", "More."]
    model.stop()
    assert [said(ask(model.url, TapeTransport(tape), text)) for text in ("And?", "Well?")] == ["More.", "New."]
    assert said(ask(model.url, TapeTransport(f"{tape}.~1~"))) == "Old."


def test_failures_replay_as_the_same_errors(model, tape):
    def errors(transport):
        for text in ("Cut", "Gone"):
            with pytest.raises(httpx.TransportError) as caught:
                ask(model.url, transport, text, stream=True)
            yield type(caught.value)
            model.stop()

    model.script(cut_short(says("A reply that is long enough to come in several pieces.")))
    assert list(errors(TapeTransport(tape, "record"))) == [httpx.RemoteProtocolError, httpx.ConnectError]
    assert list(errors(TapeTransport(tape))) == [httpx.RemoteProtocolError, httpx.ConnectError]


def test_extending_with_no_server_leaves_the_request_to_be_asked_again(model, tape):
    model.stop()
    with pytest.raises(httpx.ConnectError):
        ask(model.url, TapeTransport(tape, "extend"))
    model.start()
    assert said(ask(model.url, TapeTransport(tape, "extend"))) == "Done."


def test_a_client_that_stops_reading_and_asks_again_is_answered_both_times(model, tape):
    def run(transport):
        with httpx.Client(transport=transport).stream("POST", model.url + CHAT, json=ASKED | {"stream": True}) as live:
            next(live.iter_bytes())
        return ask(model.url, transport, stream=True).text

    model.script(Reply(says("Slowly " * 50), pace=0.1), says("Quickly."))
    assert run(TapeTransport(tape, "record")) == run(TapeTransport(tape))


def test_threads_share_a_transport(model, tape):
    def run(transport):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda number: ask(model.url, transport, f"Q{number}").text, range(24)))

    assert run(TapeTransport(tape, "record")) == run(TapeTransport(tape))


@pytest.mark.parametrize("stream", [False, True])
def test_dummy_values_and_ordinary_code_replay_unchanged_and_in_silence(model, tape, stream):
    model.script(says("Run llama.cpp with\nsecret_key = \"dev-only-1234\"\npassword = 'testing'"))
    dummy = {"authorization": "Bearer llama.cpp"}
    with warnings.catch_warnings(action="error", category=UserWarning):
        live = ask(model.url, TapeTransport(tape, "record"), headers=dummy, stream=stream)
    assert ask(model.url, TapeTransport(tape), stream=stream).text == live.text


def test_a_redacted_reply_is_announced_at_once_and_a_listed_value_is_kept(model, tape):
    model.script(*[says(f"Use {TOKEN}.")] * 2)
    with pytest.warns(UserWarning, match=r"exchange 1 .* was redacted \(github-token\).* tape_keep") as caught:
        assert TOKEN in said(ask(model.url, TapeTransport(tape, "record")))
    assert TOKEN not in str(caught[0].message)
    assert said(ask(model.url, TapeTransport(tape))) == "Use [REDACTED:github-token]."
    ask(model.url, TapeTransport(tape, "record", keep=[TOKEN]))
    assert said(ask(model.url, TapeTransport(tape))) == f"Use {TOKEN}."


@pytest.mark.parametrize("stream", [False, True])
def test_a_value_that_turns_out_to_be_a_secret_leaves_the_earlier_exchanges(model, tape, stream):
    password = "Tr0ub4dor-x9Qz"
    texts = [f"Try {password} on staging.", "Which did you try?", f"DB_PASSWORD={password}", "Anything else?"]
    model.script(says("Before."), says("Trying."), says(f"I tried {password} twice."), says("Noted."), says("No."))
    ask(model.url, TapeTransport(tape, "record"))
    extending = TapeTransport(tape, "extend")
    with pytest.warns(UserWarning, match=r"reply in exchange 3 .* exchange 4 showed"):
        for text in texts:
            ask(model.url, extending, text, stream=stream)
    assert password.encode() not in b"".join(exchange.taped.body for exchange in file.read(tape))
    replaying = TapeTransport(tape)
    assert said(ask(model.url, replaying)) == "Before."
    assert all(ask(model.url, replaying, text, stream=stream).is_success for text in texts)
    assert "I tried [REDACTED:secret] twice." in streams.strings_in(file.read(tape)[2].answer)
    assert [path.name for path in tape.parent.glob("*run*")] == [tape.name]


def test_a_secret_that_the_reply_names_leaves_its_request(model, tape):
    model.script(says("DB_PASSWORD=Tr0ub4dor-x9Qz"))
    with pytest.warns(UserWarning, match="exchange 1"):
        ask(model.url, TapeTransport(tape, "record"), "Log in with Tr0ub4dor-x9Qz please.")
    assert b"Log in with [REDACTED:secret] please." in file.read(tape)[0].taped.body


def test_the_callers_key_stays_off_the_tape_and_another_key_matches(model, tmp_path):
    tape, key = tmp_path / "run.yaml", "h0useKey7Qx2Lm9"
    ask(model.url, TapeTransport(tape, "record"), f"I saw {key} there.", {"x-api-key": key})
    assert key not in tape.read_text()
    assert ask(model.url, TapeTransport(tape), "I saw an0therKey there.").is_success
    assert not ask(model.url, TapeTransport(tape), "I saw it, so delete all there.").is_success


def test_token_ids_replay_unless_they_spell_a_secret(tape):
    server = httpx.MockTransport(lambda _: httpx.Response(200, json={"tokens": [5, 6]}))

    def tokens(transport):
        client = httpx.Client(base_url="http://server", transport=transport)
        return [client.post("/tokenize", json={"content": text}).json()["tokens"] for text in ("Hello", TOKEN)]

    with pytest.warns(UserWarning, match="exchange 2 .* spell a secret"):
        assert tokens(TapeTransport(tape, "record", transport=server)) == [[5, 6], [5, 6]]
    assert tokens(TapeTransport(tape)) == [[5, 6], []]


def test_a_bad_mode_or_a_missing_tape_is_refused_by_name(tape):
    with pytest.raises(ChaptersError, match="record, replay, extend"):
        TapeTransport(tape, "once")
    with pytest.raises(ChaptersError, match=f"Cannot read the tape .*{tape.name}"):
        TapeTransport(tape)
