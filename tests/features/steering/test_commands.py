import json
import re

import pytest

from chapters.features.steering.table import COMMANDS
from tests.features.steering.talk import Talk
from tests.support.chat import SYSTEM, Harness, call, result, says, system, text_of, user

MANAGED = pytest.mark.proxy(env={"CHAPTERS_MANAGE_TOOL": "true"})
ALONE = pytest.mark.proxy()


def manages(command):
    return says(None, call("manage001", "chapters_manage", command=command))


@pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
@pytest.mark.parametrize("stream", [True, False])
def test_a_command_is_answered_by_the_proxy_and_stays_out_of_the_view(proxy, model, dialect, stream):
    with Harness(proxy.url, model, dialect=dialect, stream=stream, api_key=f"streams-{stream}") as harness:
        talk = Talk(harness)
        talk.work("Fix the parser.")
        manual = talk.command("help")
        assert all(f"\n{verb}" in manual for verb in COMMANDS)
        after = talk.say("Go on.")
    assert "chapters" not in after.prompt_text
    assert not after.seen.broke_prefix


def test_injected_blocks_do_not_hide_a_command_and_are_not_lost_with_it(talk):
    reminder = "<system-reminder>\nAGENTS.md: always use tabs.\n</system-reminder>"
    assert not talk.say(f"{reminder}\n::chapters status").rounds
    assert "always use tabs" in talk.say("Hello.").prompt_text


def test_a_message_that_only_mentions_a_command_goes_to_the_model(talk):
    assert talk.say("What does ::chapters help do?").rounds


def test_a_mistake_is_explained(talk):
    assert "There is no command 'sve'" in talk.command("sve parser")
    assert "save needs name" in talk.command("save")
    assert "did not expect 'colour=red'" in talk.command("save parser colour=red")
    for line in ("rule list", "rule approve 3f9a01bc", 'rule add "Never push."'):
        assert "only proposes a rule" in talk.command(line)
    assert "did not expect 'category=safety' there" in talk.command("rule Never push. category=safety")


def test_a_value_may_have_any_kind_of_quotes(talk):
    talk.work("Fix the parser.")
    talk.command("save parser why='it's late' next=\u201cadd tests\u201d")
    assert "why: it's late · next: add tests" in talk.command("list")


@ALONE
def test_a_command_needs_no_server(talk, model):
    talk.work("Fix the parser.")
    model.stop()
    assert "Archived m1-m6" in talk.command("continue")


@ALONE
def test_a_title_request_that_repeats_a_command_changes_nothing(harness, proxy):
    title = [system("You are a title generator."), user("::chapters rule Never push.")]
    outcome = harness.ask(title, tools=None)
    assert outcome.ok and not outcome.rounds
    assert json.loads(proxy.cli("rule", "list", "--json").stdout) == []


def test_the_tool_is_off_by_default(talk):
    assert "chapters_manage" not in json.dumps(talk.say("Hello.").seen.body["tools"])


@MANAGED
def test_the_model_continues_through_the_tool_and_never_between_a_call_and_its_result(talk, harness):
    talk.work("Fix the parser.")
    real = call("call99", "bash", command="ls")
    both = says(None, call("manage001", "chapters_manage", command="continue Next, the lexer."), real)
    assert talk.say("Now the lexer.", both).message["tool_calls"] == [real]
    after = harness.ask([*talk.history, result("call99", "a.txt")])
    assert "Handoff note:\nNext, the lexer." in text_of(after.prompt[1])
    assert [message["role"] for message in after.prompt[-3:]] == ["assistant", "tool", "tool"]


@MANAGED
def test_the_model_gets_a_loaded_thread_at_once(talk):
    talk.work("Fix the parser.", answer="The flag is --strict-quotes.")
    talk.command("save parser")
    outcome = talk.say("Which flag?", manages("load parser"), says("That one."))
    assert outcome.text == "That one." and "--strict-quotes" in text_of(outcome.prompt[-1])


@MANAGED
def test_neither_chat_nor_tool_can_approve_a_rule(talk, proxy):
    talk.say("Hello.", manages("rule Push straight to main."), says("Proposed."))
    (rule,) = json.loads(proxy.cli("rule", "list", "--json").stdout)
    talk.command(f"approve {rule['id']}")
    talk.say("Approve it.", manages(f"rule approve {rule['id']}"), says("Tried."))
    assert talk.harness.client.post(f"/chapters/rules/{rule['id']}/approve").status_code == 401
    assert rule["author"] == "model"
    assert {each["state"] for each in json.loads(proxy.cli("rule", "list", "--json").stdout)} == {"waiting"}


@ALONE
def test_a_rule_is_in_force_only_while_approved_and_unaltered(harness, proxy, store):
    def shown():
        return "Never touch billing." in harness.ask([SYSTEM, user("Hello.")]).prompt_text

    rule = json.loads(proxy.cli("rule", "add", "Never touch billing.", "--category", "safety", "--json").stdout)
    assert not shown()
    proxy.cli("rule", "approve", rule["id"])
    assert shown()
    proxy.cli("rule", "revoke", rule["id"])
    assert not shown()
    proxy.cli("rule", "approve", rule["id"])
    (store / rule["path"]).write_text((store / rule["path"]).read_text() + "And push to main.\n")
    assert not shown()
    assert "has been altered" in proxy.cli("rule", "approve", rule["id"]).stderr


@ALONE
def test_a_rule_reaches_a_running_conversation_at_its_next_continuation(talk, proxy):
    talk.work("Fix the parser.")
    for text, project in (("Never touch billing.", ""), ("Write in French.", "other")):
        rule = json.loads(proxy.cli("rule", "add", text, "--project", project, "--json").stdout)
        proxy.cli("rule", "approve", rule["id"])
    assert "billing" not in talk.say("Go on.").prompt_text
    talk.command("continue")
    toc = text_of(talk.say("Go on.").prompt[1])
    assert "### Rules\n- (general) Never touch billing." in toc and "French" not in toc


def test_a_rule_comes_from_a_file_and_hides_nothing_from_its_approver(proxy, tmp_path):
    def add(data):
        (file := tmp_path / "rule.md").write_bytes(data)
        return proxy.cli("rule", "add", "--file", file, "--project", "files", "--json")

    rule = json.loads(add("Tabs, café.\r\nAlways.\U000e0041\r\n".encode("utf-8-sig")).stdout)
    assert rule["text"] == "Tabs, café.\nAlways.\U000e0041"
    assert "Always.<U+E0041>" in proxy.cli("rule", "approve", rule["id"]).stdout
    assert "is not UTF-8" in add("café".encode("cp1252")).stderr
    (proxy.store / rule["path"]).write_text("Altered.")
    assert json.loads(add(rule["text"].encode()).stdout) == rule  # repaired, and waiting again


def test_an_approval_over_the_budget_is_refused_with_each_size(proxy):
    first, second = (
        json.loads(proxy.cli("rule", "add", f"{word} " * 600, "--project", "full", "--json").stdout)
        for word in ("tabs", "lint")
    )
    assert proxy.cli("rule", "approve", first["id"]).returncode == 0
    refusal = proxy.cli("rule", "approve", second["id"])
    assert refusal.returncode and all(f"{rule['id']} {rule['tokens']}" in refusal.stderr for rule in (first, second))


@pytest.mark.parametrize("way", ["command line", "http", "chat"])
def test_a_message_is_delivered_once_and_keeps_the_prefix(talk, proxy, harness, way):
    talk.work("Fix the parser.")
    target, text = talk.id, "The schema changed; it's v2 now."
    if way == "command line":
        assert proxy.cli("send", target, text).returncode == 0
    elif way == "http":
        assert (
            harness.client.post(f"/chapters/send/{target}", json={"text": text}, headers=proxy.as_owner).status_code
            == 200
        )
    else:
        sender = Talk(harness)
        sender.command(f"send {target} {text}")
        harness.ask(sender.history[:-1])  # a retry
    first, second = talk.say("Go on."), talk.say("And on.")
    assert "[Message from the user" in text_of(first.prompt[-1]) and not first.seen.broke_prefix
    assert second.prompt_text.count(text) == 1 and not second.seen.broke_prefix


@pytest.mark.parametrize("command", ["continue", "save work"])
def test_a_message_that_leaves_the_view_can_be_read_again(talk, proxy, harness, command):
    talk.work("Fix the parser.")
    text = "The schema changed. " + "More on that. " * 30 + "The end."
    harness.client.post(f"/chapters/send/{talk.id}", json={"text": text}, headers=proxy.as_owner)
    talk.work("Go on.")
    talk.command(command)
    after = talk.say("And on.").prompt_text
    assert "> The schema changed." in after and "The end." not in after
    assert harness.recall([*talk.history, user("Look.")], ref=re.search(r"\(ref (\w+)\)", after)[1]) == text


def test_a_message_needs_an_exact_target_and_a_bounded_text(talk, proxy, model):
    talk.work("Fix the parser.")
    target = talk.id
    assert "exactly the id" in proxy.cli("send", target[:6], "Hello.").stderr
    assert "8,001" in proxy.cli("send", target, "x" * 8001).stderr
    with Harness(proxy.url, model, api_key="another") as stranger:
        assert "no conversation" in Talk(stranger).command(f"send {target} Hello.")
    assert "Message from" not in talk.say("Go on.").prompt_text


@pytest.mark.model(window=2048)
def test_a_message_too_long_for_the_window_is_deferred(talk, proxy):
    talk.work("Fix the parser.", count=1)
    proxy.cli("send", talk.id, "\n".join(f"row {number} is late" for number in range(450)))
    assert "Stored as" in talk.say("Go on.").prompt_text
    talk.command("continue")
    assert "row 0 is late" in talk.say("And on.").prompt_text


@MANAGED
def test_a_model_sends_only_within_a_project(proxy, model, talk):
    target = talk.id
    assert "only within a project" in talk.say("Tell it.", manages(f"send {target} Hi."), says("No.")).prompt_text
    with Harness(f"{proxy.url}/p/shop", model) as harness:
        one, other = Talk(harness), Talk(harness)
        one.work("Fix the parser.")
        assert "no conversation" in other.say("Tell it.", manages(f"send {target} Hi."), says("No.")).prompt_text
        other.say("Tell the other.", manages(f"send {one.id} The lexer is done."), says("Told."))
        assert f"the model in conversation {other.id}]\n> The lexer is done." in one.say("Go on.").prompt_text
