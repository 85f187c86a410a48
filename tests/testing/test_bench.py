import gzip
import json

import pytest
from click.testing import CliRunner

from chapters.cli import main
from chapters.dialects.chat import read_message
from chapters.features.transcripts import reader
from chapters.testing.visibility import Share, Visibility
from tests.features.transcripts.logs import FILES
from tests.support.chat import SYSTEM, TOOLS, Harness, call, log_text, recalls, result, says, step, steps, system, user
from tests.support.dialects import PATHS
from tests.tapes.record import TAPES

HISTORY = [SYSTEM, user("Check every part."), *step(99, log_text("big", 900)), *steps(14), says("All is well.")]


def bench(*words):
    return CliRunner().invoke(main, ["bench", *map(str, words)])


def scores(*words):
    done = bench(*words, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)["scores"]


@pytest.fixture(autouse=True)
def no_measured_speeds(store, monkeypatch):
    monkeypatch.setenv("CHAPTERS_STORE", str(store))


@pytest.fixture
def saved(tmp_path):
    def save(history=HISTORY):
        (tmp_path / "run.json").write_text(json.dumps({"messages": history, "tools": TOOLS}))
        return tmp_path / "run.json"

    return save


def test_the_modelled_wait_is_the_uncached_tokens_at_the_prefill_rate(saved):
    [score] = scores(saved(), "--window", 8192, "--prefill-rate", 50)
    assert (score["requests"], score["deferrals"], score["arrived_whole"]) == (16, 1, {"seen": 15, "of": 16})
    assert score["continuations"] >= 1
    assert score["wait_seconds"] == pytest.approx((score["prompt_tokens"] - score["cached_tokens"]) / 50)


def test_reading_the_header_ahead_of_the_first_reply_is_part_of_the_wait(saved):
    history = [system("Work in small steps. " * 300), user("Hello."), says()]
    [score] = scores(saved(history), "--prefill-rate", 100)
    assert score["wait_seconds"] == pytest.approx(score["prompt_tokens"] / 100, rel=0.05)


def test_the_task_adds_the_time_of_writing_and_depth_makes_both_dearer(saved):
    short = saved(HISTORY[:8])
    [slow], [fast] = (scores(short, "--decode-rate", rate) for rate in (5, 20))
    [deep] = scores(short, "--decode-rate", 20, "--decode-halved-at", 1000, "--prefill-halved-at", 1000)
    writing = [score["task_seconds"] - score["wait_seconds"] for score in (slow, fast, deep)]
    assert writing[0] == pytest.approx(4 * writing[1], abs=0.01)
    assert writing[2] > 1.5 * writing[1] > 0
    assert deep["wait_seconds"] > 1.5 * fast["wait_seconds"]


def test_the_proxy_learns_the_simulated_machine_and_finishes_sooner_than_by_filling_the_window(saved, tmp_path):
    history = [*HISTORY[:2], *steps(45, lines=80), says()]
    for reply in history[2::2]:
        reply["content"] = "Let me think about what that log shows. " * 30
    for name, fills in (("paced", "false"), ("filled", "true")):
        (tmp_path / name).write_text(f"window = 131072\nfill_window = {fills}")
    machine = "--prefill-rate", 3000, "--prefill-halved-at", 6000, "--decode-rate", 80, "--decode-halved-at", 20_000
    paced, filled = scores(saved(history), "--config", tmp_path / "paced", "--config", tmp_path / "filled", *machine)
    assert paced["continuations"] == paced["continuations_for_speed"] > filled["continuations"] == 0
    assert paced["task_seconds"] < filled["task_seconds"]


def test_settings_are_compared_side_by_side(saved, tmp_path):
    for name, window in (("small", 4096), ("large", 65536)):
        (tmp_path / name).write_text(f"window = {window}\nstore = '{tmp_path / 'mine'}'")
    small, large = scores(saved(), "--config", tmp_path / "small", "--config", tmp_path / "large")
    assert small["continuations"] > large["continuations"] == 0
    assert not (tmp_path / "mine").exists()


def test_the_table_totals_several_files_and_says_that_times_are_modelled(saved, tmp_path):
    (tmp_path / "list.gz").write_bytes(gzip.compress(json.dumps(HISTORY[:5]).encode()))
    lines = bench(saved(HISTORY[:7]), tmp_path / "list.gz", TAPES / "smollm2-messages.tape").stdout.splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["3", "2", "2", "7"]
    assert "modelled" in lines[-1]


@pytest.mark.parametrize(
    ("kind", "lacks", "tokens"),
    [
        ("claude-code", "system prompt or tool schemas", 10_400),
        ("pi", "system prompt or tool schemas", 1400),
        ("codex", "tool schemas", 4300),
        ("cline", "tool schemas", 2100),
    ],
)
def test_filler_takes_the_room_of_a_header_that_was_not_saved(tmp_path, kind, lacks, tokens):
    (log := tmp_path / "log").write_text(FILES[kind], encoding="utf-8")
    usual = bench(log, "--json")
    [score], [bare] = json.loads(usual.stdout)["scores"], scores(log, "--header-tokens", 0)
    assert score["prompt_tokens"] - bare["prompt_tokens"] == pytest.approx(2 * tokens, abs=10)
    assert usual.stderr.splitlines() == [
        f"log: It has no {lacks}, so {tokens:,} tokens of filler stand in (--header-tokens).",
        "log: Its images and other attachments are not played.",
    ]


def test_a_whole_request_is_played_with_nothing_assumed(saved):
    assert not bench(saved(HISTORY[:3]), "--header-tokens", 9000).stderr


def test_an_export_plays_like_the_requests_that_made_it(model, start_proxy, saved, tmp_path):
    history, proxy = [*HISTORY[:2], *steps(2)], start_proxy(model.url)
    with Harness(proxy.url, model) as harness:
        harness.play(history)
    [conversation] = json.loads(proxy.cli("list", "--json").stdout)
    (tmp_path / "export").write_text(proxy.cli("export", conversation["id"]).stdout)
    [exported], [sent] = scores(tmp_path / "export"), scores(saved(history))
    assert exported["prompt_tokens"] == sent["prompt_tokens"]


def test_a_file_with_no_reply_does_not_stop_the_others(saved, tmp_path):
    (tmp_path / "unanswered").write_text(json.dumps([user("Hi")]))
    done = bench(tmp_path / "unanswered", saved(HISTORY[:3]), "--json")
    assert [score["transcript"] for score in json.loads(done.stdout)["scores"]] == ["run.json"]
    assert "unanswered: It has no reply to a request" in done.stderr


@pytest.mark.llama(window=4096)
def test_a_real_server_gives_its_own_counts(llama, saved):
    [score] = scores(saved([*HISTORY[:2], *steps(7, lines=30), says()]), "--upstream", llama.url)
    tasks = llama.tasks()
    assert (score["window"], score["requests"]) == (4096, 8)
    assert score["continuations"] >= 1
    assert score["cached_tokens"] == sum(task.cached for task in tasks[:8]) > 0


@pytest.mark.parametrize("dialect", PATHS)
def test_a_tape_gives_back_the_conversation_across_continuations(model, start_proxy, tmp_path, dialect):
    history = [*HISTORY[:2], *steps(14)]
    proxy = start_proxy(model.url, "--record", tmp_path / "tape")
    with Harness(proxy.url, model, dialect=dialect) as harness:
        harness.play(history[:-3])
        harness.ask([SYSTEM, user("Name this chat.")], says("Checks"))
        harness.ask(history[:-2], history[-2])
        harness.ask(history, recalls(ref="m3"), says("All is well."))
    assert "continued" in proxy.log()
    main_line, title = reader.load(tmp_path / "tape")
    assert [message.text for message in main_line.messages] == [*(m["content"] for m in history[1:]), "All is well."]
    assert (len(title.messages), len(main_line.header.tools)) == (2, len(TOOLS))


def test_a_tape_gives_back_whole_results_and_no_commands(model, start_proxy, tmp_path):
    history = [*HISTORY[:2], *steps(1, lines=900), says("Read."), user("::chapters list")]
    with Harness(start_proxy(model.url, "--record", tmp_path / "tape").url, model) as harness:
        receipt = harness.play(history)[-1].message
        harness.ask([*history, receipt, user("Thanks.")])
    [found] = reader.load(tmp_path / "tape")
    assert [message.text for message in found.messages] == [*(m["content"] for m in history[1:-1]), "Thanks.", "Done."]


def test_a_version_1_tape_gives_back_its_conversation_across_continuations():
    [found] = reader.load(TAPES.parent / "tests/formats/v1/tiny-agent.tape")
    assert [message.role for message in found.messages[:22]] == ["user", *["assistant", "tool"] * 10, "assistant"]


def test_an_edit_counts_as_seen_only_while_its_text_is_in_view():
    line = "def total(prices): return sum(prices)"
    edit = says(None, call("e", "edit", path="shop/cart.py", old_string=line, new_string="pass"))
    past = [user("Fix it."), says(None, call("r", "read", path="shop/cart.py")), result("r", line)]
    *history, reply = (read_message(json.dumps(message).encode()) for message in [*past, edit])
    visibility = Visibility()
    visibility.score(history, reply, view=history)
    visibility.score(history, reply, view=history[:2])
    assert (visibility.edits, visibility.paths) == (Share(1, 2), Share(2, 2))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"role,content\n", "line 1 is not JSON"),
        (b'{"messages": [{"role": 7}]}', "'role' must be a string"),
        (b'[{"role": "user", "content": "Hi"}]', "nothing to play"),
        (gzip.compress(b"[]" * 100, mtime=0)[:-9], "Cannot read"),
    ],
)
def test_bad_input_is_named(tmp_path, data, reason):
    (tmp_path / "bad").write_bytes(data)
    done = bench(tmp_path / "bad")
    assert (done.exit_code, reason in done.stderr) == (1, True), done.output
