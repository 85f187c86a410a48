import json

import pytest

from tests.features.steering.talk import Talk
from tests.support.chat import Harness, call, result, says, text_of, user


@pytest.fixture
def talk(talk):
    talk.work("Fix the parser.", answer="The flag is --strict-quotes.")  # m1-m6
    talk.work("Now the billing page.", answer="Totals are in cents.")  # m7-m12
    return talk


def test_save_folds_a_range_away_and_leaves_the_rest(talk, harness):
    talk.command("save parser m1-m6")
    after = talk.say("Go on.")
    assert "--strict-quotes" not in after.prompt_text and "Totals are in cents." in after.prompt_text
    assert "m1-m6 are put away under thread parser" in after.prompt_text
    assert not talk.say("And on.").seen.broke_prefix
    assert "--strict-quotes" in harness.recall([*talk.history, user("Look.")], ref="m6")


@pytest.mark.parametrize("messages", ["m1-m3", "m2-m3", "m2-m6", "m4-m9", "m6", "m7", "m1-m12"])
def test_any_range_of_whole_steps_leaves_a_shape_that_strict_templates_accept(talk, messages):
    assert "Saved" in talk.command(f"save work {messages}")
    assert "put away under thread work" in talk.say("Go on.").prompt_text


def test_rules_and_instructions_stay_when_the_message_that_brought_them_goes(proxy, model):
    rule = json.loads(proxy.cli("rule", "add", "Never touch billing.", "--project", "shop", "--json").stdout)
    proxy.cli("rule", "approve", rule["id"])
    with Harness(f"{proxy.url}/p/shop", model) as harness:
        talk = Talk(harness)
        talk.work("<system-reminder>\nAGENTS.md: always use tabs.\n</system-reminder>\nFix the parser.")
        for command in ("save parser", "save more", "save all m1-m14"):
            assert "Saved" in talk.command(command)
            seen = talk.say("Go on.").prompt_text
            assert [seen.count(text) for text in ("Never touch billing.", "use tabs", "Fix the parser")] == [1, 1, 0]
        talk.command("save all m1-m18")
        talk.command("continue")
        assert talk.say("Go on.").prompt_text.count("Never touch billing.") == 1


def test_a_resumed_past_and_the_active_thread_stay_too(talk, harness):
    old, new = talk.id, Talk(harness)
    new.command(f"resume {old}")  # m1-m2
    new.say("The docs.", says("They are in Markdown."))  # m3-m4
    new.command("save docs")  # m5-m6
    new.command("load docs")  # m7-m8
    new.say("An aside.")  # m9-m10
    new.command("save aside m9-m10")
    seen = new.say("Go on.").prompt_text
    assert f"goes on from conversation {old}" in seen and "They are in Markdown." in seen and "An aside" not in seen


def test_a_range_that_parts_a_call_from_its_result_is_refused(talk):
    assert "inside the step m2-m3" in talk.command("save parser m1-m2")


def test_the_request_under_way_cannot_be_put_away(talk, proxy):
    name = talk.id
    talk.say("Now the docs.")
    assert "request under way, m15" in proxy.cli("steer", name, "save", "all", "m1-m15").stderr


def test_a_loaded_thread_is_quoted_and_outlives_continuations(talk):
    talk.command('save parser m1-m6 alias=p why="waiting for review" next="add tests"')
    talk.command("save billing")
    talk.command("load p")
    assert "--strict-quotes" in text_of(talk.say("Go on.").prompt[-1])
    assert "Active thread" not in text_of(talk.say("And on.").prompt[-1])
    talk.command("continue")
    toc = text_of(talk.say("Further.").prompt[1])
    assert "Active thread: parser (p)" in toc and "next: add tests" in toc and "--strict-quotes" in toc
    assert "Put down: billing · m7-m12" in toc and "thread parser · thread billing" in toc


def test_load_takes_chosen_messages_and_reasoning_on_request(harness):
    talk = Talk(harness)
    talk.work("Fix the parser.")
    talk.say("Why?", says("Because.", reasoning_content="A private thought."))
    talk.command("save parser")

    def quoted(arguments):
        talk.command(f"load parser {arguments}")
        return text_of(talk.say("Go on.").prompt[-1])

    ends = quoted("first=1 last=1")
    assert "Fix the parser." in ends and "Because." in ends and "Why?" not in ends and "private" not in ends
    assert "A private thought." in quoted("m8 reasoning=yes")


def test_scan_and_find_say_where_messages_are(talk):
    talk.command("save parser m1-m6")
    talk.say("Go on.")
    assert "m7 user, in view: Now the billing page." in talk.command("scan m6-m8")
    assert "m1 user, archived: Fix the parser." in talk.command("find parser")


def test_membership_is_edited_and_a_deleted_thread_comes_back(talk, proxy):
    def threads():
        listed = json.loads(proxy.cli("steer", talk.id, "list", "--json").stdout)["threads"]
        return {thread["name"]: thread["ranges"] for thread in listed}

    for line in ("tag parser m1-m12", "untag parser m4-m5", "retag billing m7-m12", "rename billing 请款"):
        talk.command(line)
    assert threads() == {"parser": [[1, 3], [6, 6]], "请款": [[7, 12]]}
    assert "already answers" in talk.command("rename parser 请款")
    talk.command("delete parser")
    assert list(threads()) == ["请款"]
    talk.command("restore parser")
    assert threads()["parser"] == [[1, 3], [6, 6]]
    assert not talk.say("Go on.").seen.broke_prefix


def test_an_archived_range_can_be_added_later(talk):
    talk.command("continue")
    talk.say("Go on.")
    talk.command("save parser m1-m6")
    assert not talk.say("And on.").seen.broke_prefix
    assert "parser · m1-m6" in talk.command("list")


def test_finished_turns_find_their_thread(talk, harness):
    talk.command("save parser m1-m6 keywords=quotes,lexer")  # m13-m14
    talk.say("Are single quotes strict too?")  # m15-m16, by a keyword
    talk.say("What time is it?")  # m17-m18, in none
    talk.say("Back to money.", says("Yes.\nTAG: billing"))  # m19-m20, by the model's tag
    talk.command("load billing")  # m21-m22
    edit = [says(None, call("edit1", "write", path="totals.py", content="CENTS = 100")), result("edit1", "ok"), says()]
    talk.history += [user("Do the quotes page."), *edit]  # m23-m26, by being active
    harness.play(talk.history, start=23)
    talk.command("save billing")  # m27-m28
    again = [says(None, call("edit2", "write", path="totals.py", content="CENTS = 10")), result("edit2", "ok"), says()]
    talk.history += [user("One more thing."), *again]  # m29-m32, by its file
    harness.play(talk.history, start=29)
    listed = talk.command("list")
    assert "parser · m1-m6,m15-m16\n" in listed and "m19-m20" not in listed.partition("billing")[0]
    assert "m29-m32" in listed.partition("billing")[2] and "m23-m26" in listed.partition("billing")[2]


def test_two_threads_on_a_real_server(llama_harness, llama):
    def held():
        """The text in the server's slot, which has been through the strict template."""
        return llama.request("/slots").json()[0]["prompt"]

    llama.env["LLAMA_SERVER_SLOTS_DEBUG"] = "1"  # for the prompt in /slots
    llama.restart()
    talk = Talk(llama_harness)
    talk.work("Fix the parser. " + "Mind the quotes. " * 150, answer="The flag is --strict-quotes.")
    with_a = talk.say("Go on.").usage["prompt_tokens"]
    talk.command('save A next="add tests"')
    assert talk.say("Now the billing page.").usage["prompt_tokens"] < with_a - 800
    talk.work("Totals are in cents.")
    assert "Totals are in cents." in held() and "--strict-quotes" not in held()
    talk.command("save B")
    talk.command("load A")
    back = talk.say("Back to the parser.").usage["prompt_tokens"]
    assert "--strict-quotes" in held() and "next: add tests" in held() and "Totals are in cents." not in held()
    assert talk.say("And on.").usage["prompt_tokens_details"]["cached_tokens"] >= back - 5
    assert "* A" in talk.command("list") and not llama.overflows()
