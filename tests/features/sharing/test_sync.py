"""Two machines and a repository, reached by its path and over HTTP."""

import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from chapters import codec
from chapters.errors import ChaptersError
from chapters.features.sharing import link, remote, state
from chapters.redaction import secrets_in
from chapters.search import index
from chapters.store import erasure, frontmatter, portable, removal, rules
from tests.features.support import BRANCH, PROJECT, TOKEN, Machine, bare, every_object, git, paths, work
from tests.redaction.examples import BEGIN, END, KEY_LINES, PLACES, RANDOM, TOKENS
from tests.support.chat import call, log_text, result, says, step, user

HEX = "9c1e5b7d" * 8
MORE_TOKENS = [
    *(prefix + RANDOM for prefix in ("xai-", "nvapi-", "ya29.", "GOCSPX-", "whsec_", "dckr_pat_", "hvs.", "tskey-")),
    *(prefix + HEX for prefix in ("dop_v1_", "shpat_")),
    "123456789:AA" + RANDOM,
    "AGE-SECRET-KEY-1" + RANDOM.upper() * 2,
]


@pytest.fixture(params=["path", "http"])
def address(request, repository):
    return (repository,) if request.param == "path" else (request.getfixturevalue("server").url, TOKEN)


@pytest.fixture
def pair(here, there, address):
    return here.join(*address, keys=("local",)), there.join(*address, keys=("local",))


def test_two_stores_converge(pair, repository):
    here, there = pair
    name = here.hold(work("Fix the invoice rounding.", log_text(1, 400, "error: ledger 4417 is off by a cent")))
    there.hold(work("Add a coupon table.", "migration 0042_coupons applied"))
    assert here.state.waiting == 1
    assert (here.sync().pushed, there.sync().pulled, here.sync().pulled) == (2, 2, 1)

    assert "migration 0042_coupons applied" in here.ask(query="0042_coupons")
    theirs = f"{name}@{here.link.machine}"
    chapter = there.ask(ref=f"{theirs}/c1")
    assert "Fix the invoice rounding." in chapter
    assert there.ask(ref=f"{theirs}/m3") == chapter
    artifact = portable.CITATION.search(chapter)[2][:12]
    assert "ledger 4417" in there.ask(ref=artifact, query="ledger")
    assert f"From machine {here.link.machine}, 20" in there.ask(query="ledger 4417")
    git(repository, "fsck", "--strict")


def test_a_sync_with_nothing_new_commits_nothing(pair, repository):
    here, _ = pair
    here.hold(work("Fix the invoice rounding."))
    here.sync()
    here.sync()
    here.sync(rebuild=True)
    assert git(repository, "rev-list", "--count", BRANCH) == b"1\n"
    assert here.state.waiting == 0


def test_concurrent_pushes_lose_nothing(tmp_path, address, repository):
    machines = [Machine(tmp_path / f"store{number}").join(*address) for number in range(3)]

    def push_thrice(machine):
        for number in range(3):
            machine.hold(work(f"Task {number}."))
            machine.sync()

    with ThreadPoolExecutor() as pool:
        list(pool.map(push_thrice, machines))
    for machine in machines:
        machine.sync()
    assert [(machine.state.pulled, machine.state.waiting) for machine in machines] == [(6, 0)] * 3
    assert git(repository, "rev-list", "--count", BRANCH) == b"9\n"


def test_a_push_that_loses_the_race_is_not_forced(pair, repository):
    here, there = pair
    there.hold(work("First."))
    there.sync()
    with remote.opened(here.link) as branch:
        branch.fetch()
        there.hold(work("Second."))
        there.sync()
        assert not branch.commit({"late": b"text"}, "late")
    assert len(paths(repository)) == 3


def test_an_object_that_another_machine_is_writing_is_a_lost_race(tmp_path, repository):
    blob = remote.blob_id(b"text")
    (repository / "objects" / blob[:2]).mkdir(exist_ok=True)
    (lock := repository / "objects" / blob[:2] / f"{blob[2:]}.lock").touch()
    with remote.opened(Machine(tmp_path / "store").join(repository).link) as branch:
        branch.fetch()
        assert not branch.commit({"file": b"text"}, "first try")
        lock.unlink()
        assert branch.commit({"file": b"text"}, "second try")


def test_an_outage_leaves_files_waiting(here, server):
    here.join(server.url, TOKEN).hold(work("Before the outage."))
    here.sync()
    server.stop()
    here.hold(work("During the outage."))
    here.hold(work("Still during it."))
    with pytest.raises(ChaptersError, match="is down"):
        here.sync()
    assert "is down" in here.state.summary
    assert "2 files waiting" in here.state.summary
    server.start()
    assert here.sync().pushed == 2
    assert (here.state.waiting, here.state.failure) == (0, None)


@pytest.mark.parametrize("rewrite", ["deleted", "rewound", "replaced"])
def test_a_rewritten_remote_is_filled_again(pair, repository, rewrite):
    for number, machine in enumerate(pair * 2):
        machine.hold(work(f"Task {number}."))
        machine.sync()
    pair[0].sync()
    before, ref = paths(repository), f"refs/heads/{BRANCH}"
    if rewrite == "deleted":
        git(repository, "update-ref", "-d", ref)
    elif rewrite == "rewound":
        git(repository, "update-ref", ref, f"{BRANCH}~3")
    else:
        empty = git(repository, "mktree", data=b"").decode().strip()
        git(repository, "update-ref", ref, git(repository, "commit-tree", empty, "-m", "Anew").decode().strip())
    git(repository, "gc", "--prune=now")
    base = git(repository, "rev-list", "--all").split()

    for machine in pair * 2:
        machine.sync()
    assert paths(repository) == before
    assert set(base) <= set(git(repository, "rev-list", BRANCH).split())
    assert [machine.state.pulled for machine in pair] == [2, 2]
    git(repository, "fsck", "--strict")


@pytest.mark.parametrize("unlinked", [False, True])
def test_a_new_repository_gets_what_the_old_one_had(here, repository, tmp_path, unlinked):
    here.join(repository).hold(work("Before the move."))
    here.sync()
    if unlinked:
        link.remove(here.link)
    assert here.join(new := bare(tmp_path / "new.git")).state.waiting == 1
    here.sync()
    assert paths(new) == paths(repository)


def test_a_copy_of_a_store_and_its_original_converge(here, repository, tmp_path):
    both = here.join(repository).hold(work("The common quokka."))
    shutil.copytree(here.store.root, tmp_path / "copy")
    copy = Machine(tmp_path / "copy")
    name = here.hold(work("The zanzibar plan."))
    copy.hold(work("The okapi plan."))
    here.sync(), copy.sync(), here.sync()
    assert "zanzibar" in copy.ask(query="zanzibar") and "okapi" in here.ask(query="okapi")
    assert [machine.state.pulled for machine in (here, copy)] == [1, 1]
    assert f"{both}@" not in copy.ask(query="quokka")
    removal.remove(here.store, [name], index.remove)
    here.sync(), copy.sync(), here.sync()
    assert all("Nothing matches" in machine.ask(query="zanzibar") for machine in (here, copy))


def test_a_damaged_mirror_is_rebuilt(here, server):
    here.join(server.url, TOKEN).hold(work("First."))
    here.sync()
    for file in here.link.mirror.glob("objects/??/*"):
        file.chmod(0o600)
        file.write_bytes(b"not an object")
    here.hold(work("Second."))
    assert here.sync().pushed == 1


def test_many_fetches_leave_few_packs(here, there, server, repository):
    here.join(repository), there.join(server.url, TOKEN)
    for number in range(20):
        here.hold(work(f"Task {number}."))
        here.sync()
        there.sync()
    assert there.state.pulled == 20
    assert len(list(there.link.mirror.glob("objects/pack/*.pack"))) < 5


def test_indexes_are_rebuilt_from_the_files(pair):
    here, there = pair
    here.hold(work("Fix the invoice rounding."))
    here.sync(), there.sync()
    with there.store.transaction() as connection:
        connection.execute("DELETE FROM notes")
    assert "Nothing matches" in there.ask(query="invoice")
    there.sync(rebuild=True)
    assert "Fix the invoice rounding." in there.ask(query="invoice")


def test_no_secret_reaches_a_git_object(here, server, repository):
    here.join(server.url, TOKEN)
    planted = [
        *((token, token) for token in TOKENS + MORE_TOKENS),
        *((form.format(value), value) for form, value in PLACES),
    ]
    planted += [("\n".join([BEGIN, *KEY_LINES, END]), KEY_LINES[1]), (f"it is {TOKEN}", TOKEN)]
    planted += [(f"https://hooks.slack.com/services/{RANDOM}", RANDOM)]
    everything = "\n".join(text for text, _ in planted)
    for text, _ in planted:  # each as a title, cut off in a title, and as a command, an error and an artifact
        run = says(None, call("a", "bash", command=f"{'x' * 90} {text}"))
        here.hold([user(text), run, result("a", f"error: {text}\n{log_text(1, 300)}")])
        here.hold([user(f"{'please ' * 6}{text}")])
    rules.approve(here.store, rules.add(here.store, PROJECT, everything[:3000], "ops", "person").id, 10_000)
    here.sync()

    assert len(paths(repository)) > 2 * len(planted)
    published = every_object(repository).lower()
    secrets = {value for _, value in planted if len(value) > 4} | {RANDOM[:7], HEX[:12]}
    assert [secret for secret in secrets if secret.lower().encode() in published] == []
    kinds = set(secrets_in(everything).values())
    assert [kind for kind in kinds if f"[redacted:{kind}]".encode() not in published] == []


def test_a_secret_named_once_goes_from_the_whole_conversation(here, repository):
    here.join(repository)
    filler = [message for number in range(2, 12) for message in step(number, log_text(number, 300))]
    named = step(12, f"{log_text(12, 300)}\nDB_PASSWORD=lunarwalnut\ngot pnu_{RANDOM} back")
    opening = [user("Try lunarwalnut now."), *step(1, f"lunarwalnut was refused\n{log_text(1, 300)}")]
    messages = [*opening, *filler, user("Look at the settings."), *named, says("Done.")]
    here.hold(messages, chapter_tokens=600)
    here.sync()

    assert sum("/chapters/" in path for path in paths(repository)) > 1
    published = every_object(repository)
    assert b"Try [REDACTED:secret] now." in published and b"[REDACTED:secret] was refused" in published
    assert b"lunarwalnut" not in published and RANDOM.lower().encode() not in published.lower()


def test_no_published_hash_depends_on_a_secret(tmp_path, repository):
    for pin in ("4821", "9377"):
        machine = Machine(tmp_path / pin).join(repository)
        output = f"PIN_SECRET={pin}\n{log_text(1, 400)}"
        original = codec.sha256(output.encode())
        machine.hold([*work("Show the settings.", output), user(f"Open artifact {original[:12]}.")])
        machine.sync()
        assert original[:12].encode() not in every_object(repository)
    files = [git(repository, "show", f"{BRANCH}:{path}") for path in paths(repository) if "/chapters/" in path]
    assert frontmatter.split(files[0])[1] == frontmatter.split(files[1])[1]


def test_binary_artifacts_stay_local(here, repository):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UElYRUxTIEhFUkU="}}
    here.join(repository).hold([user([{"type": "text", "text": "Look."}, image]), *work("Dump it.", "\0ELF" * 3000)])
    here.sync()
    assert not [path for path in paths(repository) if "artifacts" in path]
    assert b"[Artifact, image/png: not shared]" in every_object(repository)


def test_only_the_project_is_published(here, repository):
    here.hold(work("A private matter."), project="")
    here.hold(work("A private project."), project="diary")
    here.join(repository).hold(work("Shop work."))
    here.sync()
    assert b"Shop work." in every_object(repository)
    assert b"private" not in every_object(repository)


def test_another_api_key_neither_publishes_nor_recalls(here, there, repository):
    theirs = there.join(repository).hold(work("The launch is on Tuesday."))
    there.sync()
    here.hold(work("Ann's work."), key="ann")
    here.join(repository).hold(work("Bob's work."), key="bob")
    here.sync()

    assert b"Ann's work." in every_object(repository)
    assert b"Bob's" not in every_object(repository)
    assert here.state.unshared_keys == 1
    assert "Tuesday" in here.ask("ann", query="launch")
    assert "Nothing matches" in here.ask("bob", query="launch")
    assert "within reach" in here.ask("bob", ref=f"{theirs}@{there.link.machine}/c1")


def test_a_choice_between_keys_is_not_guessed(here, there, repository):
    there.join(repository)
    for machine in (here, there):
        machine.hold(work("Ann's work."), key="ann")
        machine.hold(work("Bob's work."), key="bob")
    with pytest.raises(ChaptersError, match="--key-of"):
        here.join(repository)
    assert (there.sync().pushed, there.state.unshared_keys) == (0, 2)


def test_a_pulled_rule_is_searchable_and_not_in_force(pair, repository):
    here, there = pair
    rules.approve(here.store, rules.add(here.store, PROJECT, "Never deploy on Fridays.", "ops", "person").id, 1000)
    rules.add(here.store, PROJECT, "A mere proposal.", "ops", "model")
    here.sync(), there.sync()
    [rule] = rules.listed(there.store)
    assert (rule.origin, rules.in_force(there.store, PROJECT)) == (here.link.machine, [])
    assert "not approved here, so not to be followed):1: Never deploy on Fridays." in there.ask(query="Fridays")
    rules.approve(there.store, rule.id, 1000)
    there.sync()
    assert len([path for path in paths(repository) if "/rules/" in path]) == 1


def test_bad_files_are_refused_and_the_rest_taken(here, there, repository, tmp_path):
    here.join(repository).hold(work("A sound chapter."))
    here.sync()
    git(tmp_path, "clone", "-b", BRANCH, repository, "clone")
    folder = tmp_path / "clone" / here.link.machine
    [sound] = folder.glob("chapters/*/*.md")
    bad = {
        sound.with_name("c0002-m5-m6-00000000.md"): sound.read_bytes().replace(b"That is done", b"That is fake"),
        sound.with_name("c0003-m7-m8-00000000.md"): b"---\n[[[[\n---\nfake",
        sound.with_name("c0004-m9-m9-00000000.md"): b"fake " * (portable.LARGEST // 4),
        folder / "artifacts" / "00" / ("0" * 64): b"fake",
        folder / "rules" / f"{codec.sha256(b'fake')}.md": b"fake",
        folder / "hooks" / "fake.sh": b"fake",
        folder / "vocabulary.json": b'{"format": 2, "merges": {}}',
    }
    for file, data in bad.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    (folder.parent / "README.md").write_text("Ours.")
    git(folder.parent, "add", ".")
    target = git(folder, "hash-object", "-w", "--stdin", data=b"../../README.md").decode().strip()
    symlink = sound.with_name("c0005-m9-m9-00000000.md").relative_to(folder.parent).as_posix()
    git(folder.parent, "update-index", "--add", "--cacheinfo", f"120000,{target},{symlink}")
    git(folder, "commit", "-m", "By hand")
    git(folder, "push")

    there.join(repository).sync()
    assert (there.state.pulled, len(there.state.refused)) == (1, len(bad) + 1)
    assert "link" in there.state.refused[symlink]
    assert "Nothing matches" in there.ask(query="fake")
    assert "A sound chapter." in there.ask(query="sound")


def test_a_forgotten_conversation_is_withdrawn(here, there, server, repository):
    name = here.join(server.url, TOKEN).hold(work("The zanzibar plan.", log_text(1, 400, "zanzibar")))
    here.hold(work("What stays."))
    here.sync(), there.join(server.url, TOKEN).sync()
    assert b"zanzibar" in every_object(here.link.mirror)

    removal.remove(here.store, [name], index.remove)
    list(index.purging(here.store))
    state.clear_forgotten(here.store)
    erasure.erase(here.store)
    assert not here.link.mirror.exists()
    assert not [file for file in here.store.root.rglob("*") if file.is_file() and b"zanzibar" in file.read_bytes()]
    assert here.state.waiting == 1
    assert (here.sync().withdrawn, there.sync().removed) == (2, 2)
    assert "Nothing matches" in there.ask(query="zanzibar")
    erasure.erase(there.store)
    assert b"zanzibar" not in (there.store.root / "store.db").read_bytes()
    for machine in (here, there):
        machine.sync()
        assert b"What stays." in every_object(machine.link.mirror)
        assert b"zanzibar" not in every_object(machine.link.mirror)
    assert b"zanzibar" in every_object(repository)  # only a forced push could change that


def test_the_token_is_private_and_for_one_url(here, server, repository, config):
    here.join(server.url, "wrong").hold(work("Anything."))
    with pytest.raises(ChaptersError, match="valid token"):
        here.sync()
    here.join(server.url, TOKEN).sync()
    [file] = config.iterdir()
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not [each for each in here.store.root.rglob("*") if each.is_file() and TOKEN.encode() in each.read_bytes()]
    assert here.join(f"{server.url}2").link.token() == ""
    link.remove(here.link)
    assert not file.exists()


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("https://ann:pw@git.invalid/shop.git", "Use --token"),
        ("http://git.invalid/shop.git", "loopback"),
        ("git@git.invalid:ann/shop.git", "SSH"),
        ("no/such/folder", "git init --bare"),
        (Path(__file__).parent, "git init --bare"),
    ],
)
def test_an_unusable_url_is_refused(here, url, reason):
    with pytest.raises(ChaptersError, match=reason):
        here.join(url)


def test_one_sync_of_a_project_runs_at_a_time(here, repository, monkeypatch):
    monkeypatch.setattr(link, "_LOCK_SECONDS", 0.05)
    here.join(repository)
    [linked] = link.require(here.store, PROJECT)
    with linked.locked(), ThreadPoolExecutor() as pool, pytest.raises(ChaptersError, match="still running"):
        pool.submit(here.sync).result()
    here.sync()
    assert here.state.synced
