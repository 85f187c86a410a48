"""Tapes of a real llama-server: those in `tapes/`, and one recorded now."""

import json

import httpx
import pytest
from click.testing import CliRunner

from chapters import TapeTransport
from chapters.cli import main
from chapters.tapes import file
from tests.support.dialects import PATHS
from tests.support.process import free_port
from tests.tapes.record import TAPES, agent, questions


def chapters(*words):
    return CliRunner().invoke(main, list(map(str, words)))


@pytest.mark.parametrize("dialect", PATHS)
def test_a_committed_tape_answers_with_no_server(start_proxy, dialect):
    proxy = start_proxy(f"http://127.0.0.1:{free_port()}", "--replay", TAPES / f"smollm2-{dialect}.tape")
    france, italy = questions(proxy.url, dialect)
    assert "Paris" in france.text
    assert "Rome" in italy.text
    assert proxy.stop() == 0


@pytest.mark.llama(window=4096)
def test_a_killed_recording_of_a_real_server_replays_identically(llama, start_proxy, tmp_path):
    recorder = start_proxy(llama.url, "--record", tmp_path / "tape")
    recorded = agent(recorder.url)
    recorder.kill()
    llama.kill()
    player = start_proxy(llama.url, "--replay", tmp_path / "tape", store=tmp_path / "fresh")
    assert [outcome.raw for outcome in agent(player.url)] == [outcome.raw for outcome in recorded]
    assert all(word in player.log() for word in ("deferred", "continued", "recalled"))
    assert player.stop() == 0


def test_list_sums_up_a_folder():
    tapes = json.loads(chapters("tape", "list", TAPES, "--json").output)
    assert [tape["replies"] for tape in tapes][:3] == [2, 2, 2]
    assert 0 < tapes[3]["cached_tokens"] < tapes[3]["prompt_tokens"]
    assert "tiny-agent.tape" in chapters("tape", "list", TAPES).output


def test_show_lists_exchanges_and_prints_one():
    tape = TAPES / "smollm2-chat.tape"
    assert "Paris" in chapters("tape", "show", tape).output
    last = json.loads(chapters("tape", "show", tape, "--json").output)[-1]
    whole = json.loads(chapters("tape", "show", tape, last["number"]).output)
    assert whole["body"]["messages"][-1]["content"] == "And of Italy?"
    assert whole["chunks"][-1][1] == "data: [DONE]\n\n"
    assert "no exchange 99" in chapters("tape", "show", tape, 99).output


def test_diff_names_the_first_difference():
    chat, long = TAPES / "smollm2-chat.tape", TAPES / "tiny-agent.tape"
    assert chapters("tape", "diff", chat, chat).exit_code == 0
    differing = chapters("tape", "diff", chat, long, "--json")
    changes = json.loads(differing.output)
    assert differing.exit_code == 1
    assert changes[0]["place"] == "messages[0].content"
    assert changes[-1]["first"] is None


def test_a_tape_does_not_say_where_the_model_was_kept(tmp_path):
    server = httpx.MockTransport(lambda _: httpx.Response(200, json={"model_path": "/home/ann/tiny.gguf"}))
    httpx.Client(transport=TapeTransport(tmp_path / "a.tape", "record", transport=server)).get("http://server/props")
    assert json.loads(file.read(tmp_path / "a.tape")[0].answer.body) == {"model_path": "tiny.gguf"}
