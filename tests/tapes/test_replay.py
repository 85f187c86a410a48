"""Recording through one proxy and replaying through another, which has a fresh store and no server."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from chapters.tapes import file
from tests.support.chat import SYSTEM, Harness, call, log_text, recalls, result, says, step, steps, user
from tests.support.dialects import PATHS
from tests.support.model import Reply, cut_short, fails, fails_midway
from tests.support.process import wait_until
from tests.support.proxy import CHAPTERS, Proxy
from tests.tapes.test_real import chapters

KEY = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"
HELLO = [SYSTEM, user("Say hello.")]


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "run.tape"


@pytest.fixture
def start(model, start_proxy, tmp_path):
    """`start(*flags)` gives a proxy with a store of its own, and a harness for it."""
    stores = itertools.count()

    def start(*flags, env=None, **options):
        proxy = start_proxy(model.url, *flags, env=env, store=tmp_path / f"store{next(stores)}")
        return proxy, Harness(proxy.url, model, **options)

    return start


def text_of_tape(tape):
    with zstandard.ZstdDecompressor().stream_reader(tape.open("rb"), read_across_frames=True) as reader:
        return reader.read().decode()


def events_of(proxy):
    return [
        line.split(" | ", 1)[1].split(" | first token")[0] for line in proxy.log().splitlines() if " | prompt" in line
    ]


@pytest.mark.parametrize(("dialect", "stream"), [("chat", False), *((dialect, True) for dialect in PATHS)])
def test_a_killed_recording_replays_identically_with_no_server(model, start, tape, dialect, stream):
    history = [SYSTEM, user("Check every part."), *step(99, log_text("big", 900, "ERROR lost 7")), *steps(16)]

    def converse(harness):
        outcomes = harness.play(history, stream=stream)
        return [*outcomes, harness.ask(history, recalls(query="lost"), says("It was 7."), stream=stream)]

    recorder, harness = start("--record", tape, dialect=dialect)
    recorded = converse(harness)
    recorder.kill()
    model.stop()
    assert all(word in recorder.log() for word in ("deferred", "continued", "recalled"))

    player, harness = start("--replay", tape, dialect=dialect)
    assert [outcome.raw for outcome in converse(harness)] == [outcome.raw for outcome in recorded]
    assert events_of(player) == events_of(recorder)
    assert player.stop() == 0


def test_replies_are_the_same_under_other_settings_and_on_a_used_store(model, start, start_proxy, tape):
    history = [SYSTEM, user("Check every part."), *step(99, log_text("big", 900, "ERROR lost 7")), *steps(12)]

    def converse(harness):
        return [each.raw for each in (*harness.play(history), harness.ask(history, recalls(query="lost"), says("7.")))]

    recorder, harness = start("--record", tape)
    recorded = converse(harness)
    assert recorder.stop() == 0
    model.stop()
    other = {"CHAPTERS_RESULT_TOKENS": "200", "CHAPTERS_MANAGE_TOOL": "1", "CHAPTERS_PROJECT": "other"}
    for flags, env in (((), {}), (("--window", 3000), other), (("--window", 512), {}), (("--shadow",), {})):
        player = start_proxy(model.url, "--replay", tape, *flags, env=env, store=recorder.store)
        assert converse(Harness(player.url, model)) == recorded
        assert player.stop() == 0


def test_the_servers_side_is_kept_with_its_usage_and_hidden_rounds(start, tape):
    recorder, harness = start("--record", tape)
    live = harness.ask(HELLO, recalls(query="hello"), says("Hello."), stream_options=None)
    [row] = json.loads(chapters("tape", "show", tape, "--json").output)
    assert [each["prompt_tokens"] for each in row["rounds"]] == [visit.prompt_tokens for visit in live.rounds]
    assert (row["reply"], row["rounds"][0]["reply"]) == ("Hello.", "[call chapters_recall]\nquery: hello")
    assert "1.2" in chapters("tape", "show", tape).output
    assert recorder.stop() == 0


def test_recording_again_starts_afresh_and_keeps_the_old_tape(start, tape):
    for word in ("Old.", "New."):
        recorder, harness = start("--record", tape)
        harness.ask(HELLO, says(word))
    assert f"kept as {tape}.~1~" in recorder.log()
    assert [start("--replay", path)[1].ask(HELLO).text for path in (tape, f"{tape}.~1~")] == ["New.", "Old."]


def test_a_recorder_that_cannot_listen_leaves_the_tape_alone(start, tape):
    recorder, harness = start("--record", tape)
    harness.ask(HELLO)
    assert "Cannot listen" in recorder.cli("serve", "--record", tape, "--port", recorder.port).stderr
    harness.ask(HELLO)
    assert len(file.read(tape)) == 2


def test_a_replay_has_a_scratch_store_which_stays_only_after_a_miss(model, start, tape, tmp_path):
    class Storeless(Proxy):
        def command(self):
            return [*CHAPTERS, "serve", "--port", str(self.port), "--replay", str(tape)]

    start("--record", tape)[1].ask(HELLO, says("Hello."))
    scratch = tmp_path / "temp"
    scratch.mkdir()
    for times, left in ((1, []), (2, ["tape-misses.jsonl"])):
        with Storeless(model.url, scratch, env={"TMPDIR": str(scratch)}) as player:
            assert [Harness(player.url).ask(HELLO).ok for _ in range(times)] == [True, False][:times]
            assert player.stop() == len(left)
            assert not list(player.home.iterdir())
        assert [path.name for path in scratch.glob("*/*.jsonl")] == left
        assert len(list(scratch.iterdir())) == len(left)


def test_a_redacted_reply_is_logged_at_once_unless_its_value_is_listed(start, tape):
    recorder, harness = start("--record", tape)
    harness.ask(HELLO, says(f"Use {KEY}."))
    assert "was redacted (github-token)" in recorder.log() and KEY not in recorder.log()
    recorder, harness = start("--record", tape, env={"CHAPTERS_TAPE_KEEP": KEY})
    harness.ask(HELLO, says(f"Use {KEY}."))
    assert "was redacted" not in recorder.log()
    assert start("--replay", tape)[1].ask(HELLO).text == f"Use {KEY}."


def test_a_resent_history_is_written_once(start, tape):
    _, harness = start("--record", tape)
    harness.play([SYSTEM, user("A needle of a request."), *steps(6)])
    assert text_of_tape(tape).count("A needle of a request.") == 1


def test_conversations_replay_in_any_order_and_repeats_in_theirs(start, tape):
    _, harness = start("--record", tape)
    for name in "abc":
        harness.ask([SYSTEM, user(name)], says(name.upper()))
    for word in ("First.", "Second."):
        harness.ask(HELLO, says(word))

    _, harness = start("--replay", tape)
    assert [harness.ask(HELLO).text for _ in range(2)] == ["First.", "Second."]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda name: harness.ask([SYSTEM, user(name)]).text, "cba")) == ["C", "B", "A"]
    assert "as often as it was recorded" in harness.ask(HELLO).error["message"]


def test_a_miss_is_loud(model, start, tape):
    history = [SYSTEM, user("Copy the table."), *steps(2)]
    start("--record", tape)[1].play(history)
    asked = len(model.visits)

    player, harness = start("--replay", tape)
    missed = harness.ask([SYSTEM, user("Drop the table."), *history[2:4]])
    assert (missed.status, missed.error["code"]) == (400, "tape_miss")
    assert harness.ask([*history, says("Done."), user("More.")]).status == 400, "a prefix is no match"
    assert harness.ask(history, max_tokens=10).status == 400
    assert harness.ask(history, max_tokens=4090).ok

    assert (player.store / "tape-misses.jsonl").stat().st_mode & 0o077 == 0
    entry = json.loads((player.store / "tape-misses.jsonl").read_text().splitlines()[0])
    nearest = file.read(tape)[entry["nearest"] - 1].taped
    assert len(nearest.fields["messages"]) == 4
    assert entry["difference"] == {
        "place": "messages[1].content",
        "recorded": '"Copy the table."',
        "asked": '"Drop the table."',
    }
    assert player.stop() == 1
    assert "3 requests were not on the tape" in player.log()
    assert "table" not in player.log()
    assert len(model.visits) == asked
    assert player.cli("prune", "--older-than", "0s").returncode == 0
    assert not [path for path in player.store.rglob("*") if path.is_file() and b"the table" in path.read_bytes()]


def test_masks_apply_to_a_tape_recorded_without_them(start, tape):
    def history(folder):
        return [
            SYSTEM,
            user(f"Work in {folder}."),
            *step(99, f"{log_text(1, 450)}\n{folder}\n{log_text(2, 450)}"),
            *steps(14),
        ]

    start("--record", tape)[1].play(history("/tmp/run-1"))
    player, harness = start("--replay", tape, env={"CHAPTERS_TAPE_MASKS": r"/tmp/run-\d+"})
    harness.play(history("/tmp/run-20456"))
    assert "continued" in player.log()
    assert harness.ask([SYSTEM, user("Rest in /tmp/run-1.")]).status == 400


def test_record_on_miss_extends_a_torn_tape(model, start, tape):
    history = [SYSTEM, user("Check."), *steps(14)]
    recorder, harness = start("--record", tape)
    harness.play(history[:8])
    recorder.kill()
    tape.write_bytes(tape.read_bytes()[:-5])
    before = len(model.generations)

    extender, harness = start("--replay", tape, "--on-miss", "record")
    extended = harness.play(history)
    assert len(model.generations) - before == len(extended) - 3
    assert extender.stop() == 0

    model.stop()
    assert [each.raw for each in start("--replay", tape)[1].play(history)] == [each.raw for each in extended]


def test_failures_replay_as_they_happened(model, start, tape):
    long = says("A reply that is long enough to come in several pieces.")
    replies = [fails(500, "Out of memory"), fails_midway(long, "Broken"), cut_short(long), long]
    _, harness = start("--record", tape)
    recorded = [harness.ask(HELLO, reply) for reply in replies]
    model.stop()
    recorded.append(harness.ask(HELLO))
    assert [each.ok for each in recorded] == [False, False, False, True, False]

    _, harness = start("--replay", tape)
    assert [(each.status, each.raw) for each in recorded] == [
        (each.status, each.raw) for each in (harness.ask(HELLO) for _ in recorded)
    ]


def test_an_attempt_that_the_harness_gave_up_is_skipped(start, tape):
    _, harness = start("--record", tape)
    with harness.open(HELLO, Reply(says("Slowly " * 50), pace=0.1)) as response:
        next(response.iter_bytes())
    wait_until(lambda: [each.answer.end for each in file.read(tape)] == ["hung_up"])
    harness.ask(HELLO, says("Hello."))
    assert start("--replay", tape)[1].ask(HELLO).text == "Hello."


def test_recorded_pace_keeps_the_pauses(start, tape):
    start("--record", tape)[1].ask(HELLO, Reply(delay=0.5))
    _, harness = start("--replay", tape, "--replay-pace", "recorded")
    assert harness.client.post("/v1/chat/completions", json=harness.body(HELLO)).elapsed.total_seconds() >= 0.5


@pytest.mark.model(fragment=3)
@pytest.mark.parametrize("dialect", PATHS)
def test_secrets_stay_off_the_tape_and_the_replay_still_matches(start, tape, dialect):
    def converse(proxy, harness):
        history = [SYSTEM, user(f"My key is h0useKey7Qx2Lm9 and the token {KEY}.")]
        write = call("call1", "write", path=".env", content="é\nDB_PASSWORD=Tr0ub4dorX9kQ2\n")
        history.append(harness.ask(history, says(f"Saving {KEY} now.", write, reasoning_content=KEY)).message)
        history.append(result("call1", f"DB_PASSWORD=Tr0ub4dorX9kQ2\n{log_text(1, 300)}"))
        outcomes = harness.play([*history, *steps(12, start=2), says("Saved.")], start=4)
        assert "continued" in proxy.log()
        return history[2], outcomes[-1].text

    said, _ = converse(*start("--record", tape, api_key="h0useKey7Qx2Lm9", dialect=dialect))
    assert said["content"] == f"Saving {KEY} now.", "the live reply is untouched"
    assert any(call.taped.is_count for each in file.read(tape) for call in each.server)
    assert not [secret for secret in (KEY[4:12], "Tr0ub4dorX9kQ2", "h0useKey") if secret in text_of_tape(tape)]

    said, last = converse(*start("--replay", tape, api_key="h0useKey7Qx2Lm9", dialect=dialect))
    assert said["content"] == "Saving [REDACTED:github-token] now."
    assert said["reasoning_content"] == "[REDACTED:github-token]"
    assert json.loads(said["tool_calls"][0]["function"]["arguments"])["content"] == "é\nDB_PASSWORD=[REDACTED:secret]\n"
    assert last == "Saved."


def test_other_routes_are_recorded_too(start, tape):
    recorded = start("--record", tape)[1].client.get("/v1/models").content
    client = start("--replay", tape)[1].client
    assert [client.get("/v1/models").content for _ in range(2)] == [recorded, recorded]
    assert client.get("/slots").status_code == 400
