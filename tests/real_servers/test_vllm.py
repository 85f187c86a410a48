"""The conversations with whichever vLLM is on the PATH, and with tapes of one. RECORD_TAPES=1 records those again."""

import os
import shutil
from pathlib import Path

import pytest

from tests.real_servers.conversations import CONVERSATIONS, earlier_reasoning, hold, tools_of_codex
from tests.support.dialects import PATHS
from tests.support.process import free_port
from tests.support.servers import VllmServer
from tests.usage.test_doctor import complaints, doctor

TAPES = Path(__file__).with_name("tapes")


@pytest.fixture(scope="module")
def vllm():
    binary = shutil.which("vllm") or pytest.skip("needs vllm on the PATH")
    with VllmServer(binary) as server:
        yield server


@pytest.mark.parametrize("dialect", PATHS)
def test_conversations(vllm, start_proxy, tmp_path, dialect):
    tape = tmp_path / f"vllm-{dialect}.tape"
    proxy = start_proxy(vllm.url, "--record", tape)
    hold(proxy, dialect, *CONVERSATIONS, earlier_reasoning)
    assert proxy.stop() == 0
    if os.environ.get("RECORD_TAPES"):
        shutil.copy(tape, TAPES)


def test_the_tools_of_codex_are_counted(vllm, start_proxy):
    hold(start_proxy(vllm.url), "responses", tools_of_codex)


def test_doctor_finds_the_cache_healthy(vllm):
    code, checks = doctor(vllm.url, "--probe")
    assert (code, complaints(checks)) == (0, {"window": "warn"}), checks
    assert checks["window"]["remedy"] == "raise vLLM's --max-model-len"


@pytest.mark.parametrize("dialect", PATHS)
def test_a_tape_of_the_conversations(start_proxy, dialect):
    """The replies are the recorded ones. What is tested is the log, for which the proxy reads vLLM's answers anew."""
    proxy = start_proxy(f"http://127.0.0.1:{free_port()}", "--replay", TAPES / f"vllm-{dialect}.tape")
    hold(proxy, dialect, *CONVERSATIONS, earlier_reasoning)
    assert proxy.stop() == 0
