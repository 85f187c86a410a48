import json

import pytest
import zstandard

from chapters.features.transcripts import reader
from tests.features.transcripts.logs import (
    ANSWER,
    CLAUDE_CODE,
    CLINE,
    CODEX,
    CONVERSATION,
    PI,
    PNG,
    TASK,
    attached,
    claude,
    codex,
    codex_says,
    lines,
    outcome,
    outline,
    pi,
    text,
    use,
)


def after(transcript):
    """The texts that follow the common conversation, which must be whole."""
    assert outline(transcript)[: len(CONVERSATION)] == CONVERSATION
    return [message.text for message in transcript.messages[len(CONVERSATION) :]]


def tools_of(transcript):
    return [json.loads(tool)["function"] for tool in transcript.header.tools]


def test_claude_code_follows_the_last_branch_and_leaves_out_subagents(read):
    rewound = [claude("9", "8", "Wrong."), claude("10", "9", [text("So.")], "r3"), claude("11", "8", "Right.")]
    subagent = [claude("20", None, "Look.", isSidechain=True), claude("21", "20", "Seen.", "r4", isSidechain=True)]
    transcript = read([*CLAUDE_CODE, *rewound, *subagent])
    assert after(transcript) == ["Right."]
    assert transcript.notes == ["Left out: entries on abandoned branches (2), entries of subagents (2)."]
    assert [message.text for message in read(subagent).messages] == ["Look.", "Seen."]


def test_claude_code_joins_a_reply_whose_first_result_came_before_its_end(read):
    entries = [*CLAUDE_CODE[:5], claude("6", "4", [outcome("a", "alpha")]), claude("5", "6", [use("b", "b.png")], "r1")]
    assert outline(read([*entries, *CLAUDE_CODE[7:]])) == CONVERSATION


def test_claude_code_finds_a_call_and_its_result_beside_the_branch(read):
    hook = attached("h", "4", {"type": "hook_success"})
    second = [hook, claude("5", "h", [use("b", "b.png")], "r1"), CLAUDE_CODE[6], CLAUDE_CODE[7]]
    assert outline(read([*CLAUDE_CODE[:5], *second, claude("8", "6", [text(ANSWER)], "r2")])) == CONVERSATION


def test_claude_code_may_save_a_history_again_under_new_ids(read):
    again = [
        e | {"uuid": f"n{e['uuid']}", "parentUuid": e["parentUuid"] and f"n{e['parentUuid']}"} for e in CLAUDE_CODE[1:9]
    ]
    assert outline(read([*CLAUDE_CODE, *again])) == CONVERSATION
    assert outline(read([*CLAUDE_CODE, *CLAUDE_CODE])) == CONVERSATION


@pytest.mark.parametrize("before", ["8", "never saved"])
def test_claude_codes_compaction_is_undone_unless_the_summary_is_all_there_is(read, before):
    boundary = {"parentUuid": None, "logicalParentUuid": before, "type": "system", "uuid": "9"}
    rest = [boundary, claude("10", "9", "Summary.", isCompactSummary=True), claude("11", "10", "Go on.")]
    assert after(read([*CLAUDE_CODE, *rest])) == ["Go on."]
    assert [message.text for message in read(rest).messages] == ["Summary.\nGo on."]


def test_claude_codes_additions_count_only_if_the_model_got_them(read):
    more = [
        claude("9", "8", [text("API Error: 529")], "r3", isApiErrorMessage=True),
        claude("10", "9", "A skill's text.", isMeta=True),
        attached("11", "10", {"type": "date"}, rendered=[{"content": "It is Monday."}]),
        attached("12", "11", {"type": "queued_command", "prompt": "Also the totals."}),
        attached("13", "12", {"type": "hook_success", "content": "ok"}),
    ]
    assert after(read([*CLAUDE_CODE, *more])) == ["A skill's text.\nIt is Monday.\nAlso the totals."]


def test_claude_codes_header_is_read_where_it_was_saved(read):
    tools = [{"name": "Read", "schema": {"name": "Read", "input_schema": {"type": "object"}}}]
    snapshot = attached("9", "8", {"type": "prompt_snapshot", "systemPrompt": ["One.", "Two."], "tools": tools})
    transcript = read([*CLAUDE_CODE, snapshot])
    assert (transcript.header.text, transcript.unsaved) == ("One.\n\nTwo.", 0)
    assert tools_of(transcript) == [{"name": "Read", "parameters": {"type": "object"}}]


def test_parents_that_form_a_ring_end_the_branch(read):
    ring = [claude("1", "2", "First."), claude("2", "1", "Second.", "r")]
    assert [message.text for message in read(ring).messages] == ["First.", "Second."]


def test_pi_follows_the_last_branch_through_compaction_and_drops_failed_replies(read):
    more = [
        pi("6", "5", "user", "Wrong."),
        {"type": "branch_summary", "id": "7", "parentId": "5", "fromId": "6", "summary": "A dead end."},
        {"type": "compaction", "id": "8", "parentId": "7", "summary": "Short.", "firstKeptEntryId": "5"},
        pi("9", "8", "assistant", [text("Half a rep")], stopReason="aborted"),
        pi("10", "9", "bashExecution", None, command="ls", output="a.txt", exitCode=2),
        pi("11", "10", "bashExecution", None, command="env", output="secret", excludeFromContext=True),
        {"type": "custom_message", "id": "12", "parentId": "11", "content": "From an extension."},
    ]
    transcript = read([*PI, *more])
    summary, *rest = after(transcript)
    assert summary.endswith("<summary>\nA dead end.</summary>")
    assert rest == ["Ran `ls`\n```\na.txt\n```\n\nCommand exited with code 2", "From an extension."]
    assert transcript.notes[0].count("(1)") == 3


def test_a_role_that_an_extension_of_pis_made_up_is_not_dropped_silently(read):
    transcript = read([*PI, pi("6", "5", "artifact", "A drawing.")])
    assert (after(transcript), transcript.notes) == ([], ["Left out: messages in a role that is not known (1)."])


def test_pis_first_version_has_no_ids(read):
    bare = [{name: value for name, value in entry.items() if name not in ("id", "parentId")} for entry in PI[1:]]
    assert outline(read([PI[0], *bare])) == CONVERSATION


def test_pis_header_is_its_patches_in_order(read):
    first = pi("6", "5", "system", "", sections={"a": "A.", "b": "B."}, toolsAdded=[{"name": "read"}, {"name": "rm"}])
    second = pi("7", "6", "system", "", sections={"a": None, "c": "C."}, toolsRemoved=[{"name": "rm"}])
    transcript = read([*PI, first, second])
    assert (transcript.header.text, tools_of(transcript), after(transcript)) == ("B.\n\nC.", [{"name": "read"}], [])


def test_codex_rolls_back_the_users_turns_and_not_its_own_context(read):
    turn = [codex_says("user", "Wrong."), codex_says("assistant", "So.")]
    aborted = codex_says("user", "<turn_aborted>\nStopped.\n</turn_aborted>")
    undo = codex("event_msg", type="thread_rolled_back", num_turns=2)
    transcript = read([*CODEX, *turn, *turn, aborted, undo, codex_says("user", "Right.")])
    assert (after(transcript), transcript.notes) == (["Right."], ["Left out: turns that were rolled back (2)."])
    assert transcript.header.text == "You are Codex.\nAsk before you delete."


@pytest.mark.parametrize("mark", [{}, {"metadata": {"compaction_output": True}}])
def test_codexs_compaction_is_undone_unless_the_summary_is_all_there_is(read, mark):
    kept = [codex_says("user", "Handed over.")["payload"]]
    rest = [codex("compacted", message="A summary:\nShort.", replacement_history=kept), codex_says("user", "Go on.")]
    assert after(read([*CODEX, codex_says("assistant", "Short.") | mark, *rest])) == ["Go on."]
    assert [message.text for message in read([CODEX[0], *rest]).messages] == ["Handed over.", "Go on."]


def test_codexs_other_kinds_of_call_keep_their_results(read):
    items = [
        {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": "*** Begin Patch"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Done."},
        {"type": "ghost_snapshot", "ghost_commit": {}},
        {"type": "local_shell_call", "call_id": "d", "action": {"command": ["ls"]}},
        {"type": "function_call_output", "call_id": "d", "output": {"content": "a.txt", "success": True}},
    ]
    assert outline(read([*CODEX, *(codex("response_item", **item) for item in items)]))[4:] == [
        ("assistant", ANSWER, "", [("c", "apply_patch", {"input": "*** Begin Patch"})], "", []),
        ("tool", "Done.", "", [], "c", []),
        ("assistant", "", "", [("d", "shell", {"command": ["ls"]})], "", []),
        ("tool", "a.txt", "", [], "d", []),
    ]


def test_early_codex_saved_bare_items(read):
    items = [entry["payload"] for entry in CODEX if entry["type"] == "response_item"]
    head = {"id": "s", "timestamp": "2025-08-01T10:00:00Z", "instructions": None}
    assert outline(read([head, {"record_type": "state"}, *items])) == CONVERSATION


def test_a_fork_of_codexs_begins_in_its_parents_file(tmp_path):
    parent, fork = tmp_path / "archived_sessions/rollout-1-abc.jsonl.zst", tmp_path / "sessions/2027/01/08/fork.jsonl"
    parent.parent.mkdir()
    fork.parent.mkdir(parents=True)
    head = codex("session_meta", history_base={"thread_id": "abc", "end_ordinal_exclusive": len(CODEX)})
    fork.write_text(lines([head, codex_says("user", "Forked.")]), encoding="utf-8")
    [alone] = reader.load(fork)
    assert (len(alone.messages), "session abc" in alone.notes[0]) == (1, True)
    numbered = [entry | {"ordinal": at} for at, entry in enumerate([*CODEX, codex_says("user", "Later.")])]
    parent.write_bytes(zstandard.compress(lines(numbered).encode()))
    [whole] = reader.load(fork)
    assert (after(whole), whole.notes) == (["Forked."], [])


def test_clines_records_become_the_text_and_images_that_the_model_got(read):
    image = {"type": "image", "data": PNG, "mediaType": "image/png"}
    records = [{"query": "é.png", "result": [text("Read."), image], "success": True}]
    turns = [*CLINE["messages"][:2], {"role": "user", "content": [outcome("a", records)]}]
    transcript = read(json.dumps(CLINE | {"messages": turns}))
    assert outline(transcript)[2] == (
        "tool",
        '[{"query":"é.png","result":["Read."],"success":true}]',
        "",
        [],
        "a",
        [PNG],
    )
    assert transcript.header.text == "You are Cline."


def test_the_extensions_history_is_known_by_its_task(read):
    task = {"role": "user", "content": [text(f"<task>\n{TASK}\n</task>")], "ts": 1}
    transcript = read(json.dumps([task, *CLINE["messages"][1:]]))
    assert (outline(transcript)[1:], transcript.unsaved > 0) == (CONVERSATION[1:], True)
