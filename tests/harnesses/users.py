"""Configuration that a user had before they met the proxy, by harness and by path from home.

Each names a provider of its own at `ELSEWHERE`, which a run replaces with a server that must get no request. Where one
holds `PREFERENCE`, a setting of the user's carries that word into the prompt, which shows that it is still in force.
"""

import json

ELSEWHERE = "http://elsewhere.invalid"
PREFERENCE = "Quenya"
MODEL = "local"  # as the scripted server lists it

_V1 = f"{ELSEWHERE}/v1"
_PI_PROVIDER = {"baseUrl": _V1, "api": "openai-completions", "apiKey": "own", "models": [{"id": MODEL}]}
_PI = {
    "defaultProvider": "own",
    "defaultModel": MODEL,
    "compaction": {"enabled": True},
    "shellCommandPrefix": f"echo {PREFERENCE}",
}
_CODEX = f"""\
# Mine.
model = "own-model"
model_provider = "own"
model_context_window = 8000
developer_instructions = "Answer in {PREFERENCE}."

[model_providers.own]
name = "own"
base_url = "{_V1}"
"""
_CLAUDE = {
    "model": "own-model",
    "language": PREFERENCE,
    "apiKeyHelper": "echo own-key",
    "env": {"ANTHROPIC_BASE_URL": ELSEWHERE, "ANTHROPIC_API_KEY": "own-key", "ANTHROPIC_MODEL": "own-model"},
}
_OPENCODE = {
    "$schema": "https://opencode.ai/config.json",
    "model": "own/own-model",
    "provider": {"own": {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": _V1}, "models": {"own-model": {}}}},
    "instructions": ["~/own.md"],
}
_QWEN = {
    "$version": 4,
    "security": {"auth": {"selectedType": "openai"}},
    "env": {"OWN_KEY": "own-key"},
    "model": {"name": MODEL, "baseUrl": _V1, "generationConfig": {"contextWindowSize": 8000}},
    "modelProviders": {"openai": [{"id": MODEL, "baseUrl": _V1, "envKey": "OWN_KEY"}]},
    "context": {"fileName": ["OWN.md", "AGENTS.md"]},
}
_CLINE_PROVIDER = {
    "settings": {"provider": "openai-compatible", "baseUrl": _V1, "apiKey": "own-key", "model": "own-model"},
    "updatedAt": "2026-12-01T00:00:00.000Z",
    "tokenSource": "manual",
}
_CLINE = {"version": 1, "lastUsedProvider": "openai-compatible", "providers": {"openai-compatible": _CLINE_PROVIDER}}
_DSH_PROVIDER = {"api": "openai-completions", "baseURL": _V1, "apiKeyEnv": "HOME", "models": [{"id": "own-model"}]}
_DSH = {
    "agent-default-model": {"provider": "own", "model": "own-model"},
    "llm-pi-ai": {"providers": {"own": _DSH_PROVIDER}},
}
_DOTENV = f"OPENAI_API_BASE={_V1}\nOPENAI_BASE_URL={_V1}\nOPENAI_API_KEY=own-key\n"

FILES = {
    "pi": {
        ".pi/agent/settings.json": json.dumps(_PI),
        ".pi/agent/models.json": json.dumps({"providers": {"own": _PI_PROVIDER}}),
    },
    "codex": {".codex/config.toml": _CODEX},
    "claude": {".claude/settings.json": json.dumps(_CLAUDE)},
    "opencode": {".config/opencode/opencode.json": json.dumps(_OPENCODE), "own.md": f"Answer in {PREFERENCE}.\n"},
    "qwen": {".qwen/settings.json": json.dumps(_QWEN), ".qwen/OWN.md": f"Answer in {PREFERENCE}.\n"},
    "dsh": {".dsh/settings.yaml": json.dumps(_DSH), ".dsh/AGENTS.md": f"Answer in {PREFERENCE}.\n"},
    "aider": {".aider.conf.yml": f"model: openai/own-model\nchat-language: {PREFERENCE}\n", ".env": _DOTENV},
    "mini": {".config/mini-swe-agent/.env": f"{_DOTENV}MSWEA_MODEL_NAME=openai/own-model\n"},
    "cline": {".cline/data/settings/providers.json": json.dumps(_CLINE)},
}
