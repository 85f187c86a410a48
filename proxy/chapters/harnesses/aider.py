"""The aider pair programmer, which makes no tool calls."""

from chapters.harnesses.base import REPLY_LIMIT, TIMEOUT_SECONDS, WINDOW, Harness, Setup, Target, json_file


def _setup(target: Target) -> Setup:
    name = f"openai/{target.model}"
    metadata = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": WINDOW,
        "max_output_tokens": REPLY_LIMIT,
    }
    model = ["--model", name, "--model-metadata-file", target.path("aider.json")]
    # A .env file beats the real environment, but not these. LiteLLM prefers the second name, if the user has set it.
    server = ["--openai-api-base", target.v1, "--set-env", f"OPENAI_BASE_URL={target.v1}"]
    limits = ["--max-chat-history-tokens", str(WINDOW), "--timeout", str(TIMEOUT_SECONDS)]
    # Left alone, the repo map would be sized from the declared window.
    repo_map = ["--map-tokens", "1024"]
    return Setup(
        command=("aider", *model, *server, *limits, *repo_map),
        files={"aider.json": json_file({name: metadata})},
        environment={"AIDER_OPENAI_API_KEY": target.key},
    )


HARNESS = Harness(
    name="aider",
    setup=_setup,
    # Its reminders of the edit format.
    blocks=(
        ("\n\n# *SEARCH/REPLACE block* Rules:", ""),
        ("\n\n# File editing rules:\n\nReturn edits similar to unified diffs", ""),
        ("\n\nTo suggest changes to a file you MUST return the entire content", ""),
    ),
    notices=("I committed the changes with git hash", "I added these files to the chat:"),
    exact_notices=("I updated the files.",),
    output_patterns=(r"I ran this command:\n\n(?s:.*?)\n\nAnd got this output:",),
    attachments=(
        "Here are some READ ONLY files, provided for your reference.",
        "Here are summaries of some files present in my git repository.",
        "I have *added these files to the chat* so you can go ahead and edit them.",
        "Don't try and edit any existing code without asking me to add the files to the chat!",
        "I am not sharing any files that you can edit yet.",
    ),
    example_endings=("I switched to a new code base. Please don't consider the above files",),
)
