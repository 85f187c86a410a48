"""A real Ollama and a real vLLM, each serving the model of `cued` as "local", on one thread."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path
from typing import Self

import httpx

from tests.support import cued
from tests.support.process import ServerProcess, required_program

WINDOW = 4096


class _WithWorkers(ServerProcess):
    """A server that runs its model in other processes, which a kill would leave behind."""

    def close(self) -> None:
        try:
            if self.running:
                self.stop()
        finally:
            super().close()


class OllamaServer(_WithWorkers):
    def __init__(self) -> None:
        self.binary = required_program("ollama", "OLLAMA")
        super().__init__({"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(WINDOW)})
        self.env["OLLAMA_HOST"] = self.url

    def command(self) -> list[str]:
        return [self.binary, "serve"]

    def start(self) -> Self:
        super().start()
        cued.write_gguf(self.home / "cued.gguf")
        shutil.copy(Path(__file__).with_name("cued.Modelfile"), self.home / "Modelfile")
        self.cli("create", "local")
        return self

    def cli(self, *words: str) -> None:
        subprocess.run([self.binary, *words], cwd=self.home, env=self.env, capture_output=True, timeout=120, check=True)

    def loaded(self) -> list[str]:
        return [model["name"] for model in httpx.get(f"{self.url}/api/ps", trust_env=False).json()["models"]]


class VllmServer(_WithWorkers):
    STARTUP_SECONDS = 600

    def __init__(self, binary: str) -> None:
        self.binary = binary
        private = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1"}
        small = {"VLLM_CPU_KVCACHE_SPACE": "1", "VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": "1"}
        super().__init__(private | small | {"GLOO_SOCKET_IFNAME": "lo"})
        self.model = cued.write_folder(self.home / "cued")

    def command(self) -> list[str]:
        words = [self.binary, "serve", self.model, "--served-model-name", "local", "--max-model-len", WINDOW]
        words += ["--host", "127.0.0.1", "--port", self.port, "--dtype", "bfloat16", "--enforce-eager"]
        words += ["--enable-prefix-caching", "--enable-prompt-tokens-details", "--enable-auto-tool-choice"]
        return [*map(str, words), "--tool-call-parser", "hermes", "--reasoning-parser", "qwen3"]
