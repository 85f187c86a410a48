"""An agent that keeps working while a test uses the page."""

from playwright.sync_api import Page, expect

from tests.support.chat import SYSTEM, Harness, Outcome, step, user


class Agent:
    """It takes a step when told to, so a test can put a request at the worst moment, however slow the machine is."""

    def __init__(self, harness: Harness, request: str = "Fix the export.", steps: int = 1) -> None:
        self.harness = harness
        self.history = [SYSTEM, user(request)]
        for _ in range(steps):
            self.work()

    @property
    def length(self) -> int:
        return len(self.history) - 1

    def work(self, output: str | None = None, lines: int = 5) -> Outcome:
        self.history += step(self.length, output, lines)
        return self.harness.ask(self.history)

    def work_in_sight(self, page: Page) -> None:
        """Take a step, and wait until the page of this conversation has been drawn again."""
        self.work()
        expect(page.locator(".heading")).to_contain_text(f"{self.length} messages")
