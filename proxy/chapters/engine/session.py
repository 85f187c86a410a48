"""Making a history fit the window: the counting and storing around the decisions in `window`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from chapters.backends.model import Model
from chapters.conversation import habits
from chapters.conversation.commands import without_commands
from chapters.conversation.identity import extend
from chapters.conversation.message import Message, PromptHeader, Tool
from chapters.dialects.base import Prompt
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import Services
from chapters.errors import ChaptersError, StoreError
from chapters.features.steering import effects, notes
from chapters.features.steering.state import Continue
from chapters.recall.excerpts import excerpts_for
from chapters.recall.references import Past
from chapters.store import artifacts, chapters
from chapters.usage.record import Record
from chapters.window import admission, budget, header, meter, toc
from chapters.window.context import Brief, Context, TokenCounter
from chapters.window.continuation import DEEPEST, continued
from chapters.window.meter import Size
from chapters.window.stubs import with_note, with_note_refitted
from chapters.window.view import Chapter, Form, View

# Templates refuse a prompt with no user message, so parts are counted behind this one.
_ANY_REQUEST = Message("user", "x")
_GUESSED_SHARE = 20  # with at most one token in this many estimated, the meter is right to within 1%
_QUICK = 4000  # bytes of new text that take less time to admit than to hand to a thread


class Fitter:
    """Holds one request's view, and its size, while the request is being served."""

    def __init__(
        self,
        services: Services,
        arrival: HarnessRequest,
        model: Model,
        tools: Sequence[Tool],
        view: View,
        record: Record,
    ) -> None:
        self._services = services
        self._model = model
        self._record = record
        self._counted: dict[Message, int] = {}
        self._header_tokens = 0
        self._brief = Brief()
        self._messages = without_commands(arrival.history.messages)
        self.arrival = arrival
        self.tools = tools
        self.view = view
        self.size = Size(0, 0, 0)

    @property
    def context(self) -> Context:
        settings, gauge, arrival = self._services.settings, self.view.gauge, self.arrival
        counter = TokenCounter(gauge.scale, settings.image_tokens, self._counted)
        fixed = self._header_tokens + sum(counter.message(message) for _, message in arrival.attached)
        shares = budget.budget_for(self._model.window, fixed, gauge.reply, settings)
        history = replace(arrival.history, messages=self._messages)
        return Context(history, settings, shares, counter, bool(self.tools), arrival.attached, self._brief)

    @property
    def past(self) -> Past:
        return Past(self._services.store, self.arrival.history, self.view.chapters)

    @property
    def prompt(self) -> Prompt:
        messages = self.view.messages(self.arrival.history.messages, self.arrival.attached)
        return Prompt(self.view.header, messages, self.tools)

    @property
    def slack(self) -> int:
        return self.context.budget.limit - self.size.ceiling

    async def admit(self) -> None:
        """Take in the history's new messages, and continue if the room is then full or someone asked."""
        sent, kept, seen = self.arrival.request.header, self.view.header, self.view.length
        new, due = self._messages[seen:], self.arrival.effects
        if kept != sent and not (seen and header.can_keep(kept, sent)):
            self.view = replace(self.view, header=sent)
        await self.measure_header()
        if not due and sum(len(message.wire) for message in new) <= min(_QUICK, admission.result_limit(self.context)):
            self.view = admission.admit(self.view, self.context)
        else:
            await self._count_borderline(new)
            context = self.context
            self.view = await asyncio.to_thread(
                lambda: effects.with_folds(admission.admit(self.view, context), due, context)
            )

        asked = [effect.chapter for effect in due if isinstance(effect, Continue)]
        if asked or self.view.gauge.opening not in ("", toc.opening_digest(self._messages)):
            await self.measure()
            await self.continue_(chapter=asked[-1] if asked else None)
        else:
            await self.fit()
        if new and not new[-1].from_model:
            await self._add_notes(seen)

    def add_reply(self, reply: Message) -> bytes:
        """Go on as if the harness had sent the reply back already. Returns the key that it will have."""
        history = self.arrival.history
        key = extend(history.tip, reply)
        grown = replace(history, messages=[*history.messages, reply], keys=[*history.keys, key])
        self.arrival, self._messages = replace(self.arrival, history=grown), [*self._messages, reply]
        self.view = admission.admit(self.view, self.context)
        return key

    async def fit(self) -> None:
        await self.measure()
        if self.slack < 0:
            await self._model.rediscover()  # a server that restarted with a larger window spares us the cost
            await self.measure()  # a view that was hopeless before has not been counted
            if self.slack < 0:
                await self.continue_()

    async def continue_(self, shallowest: int = 0, chapter: str | None = None) -> None:
        """Archive the older part of the view, cutting deeper until what is left fits. `chapter` was asked for."""
        store, history, before = self._services.store, self.arrival.history, self.size.tokens
        self.view = replace(self.view, header=self.arrival.request.header)
        await self.measure_header()
        full = with_note_refitted(self.view, self.context)

        def look_up() -> tuple[Brief, Sequence[Chapter]]:
            chosen = chapters.chain(store, chapter)
            known = chosen if chosen[: len(full.chapters)] == full.chapters and chosen else full.chapters
            return notes.brief_for(store, history, self.context), known if chapter else chapters.along(
                store, history, known
            )

        self._brief, known = await asyncio.to_thread(look_up)
        for depth in range(min(shallowest, DEEPEST), DEEPEST + 1):
            self.view = await asyncio.to_thread(continued, full, known, depth, self.context)
            await self.measure(exactly=True)
            full = replace(full, gauge=self.view.gauge)
            if self.slack >= 0:
                break
        shares = self.context.budget
        if self.size.ceiling > shares.window - shares.reserve // 2:
            raise ChaptersError(
                f"No room is left for a reply. The window is {shares.window:,} tokens, the system prompt and tools "
                f"take {shares.header:,}, and the shortest table of contents {self.size.tokens - shares.header:,}. "
                "Start the server with a larger context, or have the harness send a shorter system prompt.",
                code="header_too_large",
            )
        self._record.continuations.append((before, self.size.tokens))

    async def measure(self, exactly: bool = False) -> None:
        """Find the view's size. The tokenizer is asked only when the doubt in the estimate could matter."""
        context = self.context
        self.size = size = meter.measure(self.view, context)
        settled = size.ceiling - size.tokens <= (context.budget.limit - size.tokens) / 4
        hopeless = size.tokens > 3 * context.budget.window
        settled = settled and size.guessed * _GUESSED_SHARE <= size.tokens
        if not size.guessed or hopeless or (settled and not exactly):
            return
        if (tokens := await self._count_view(context)) is None:
            self.size = size.cautious()
        else:
            self.anchor(tokens)

    def anchor(self, tokens: int) -> None:
        self.view = meter.anchor(self.view, self.context, tokens)
        self.size = Size(tokens, tokens, 0)

    async def measure_header(self) -> None:
        """Count the header, and refuse one that leaves no room."""
        whole, scale = self.view.header, self.view.gauge.scale
        tokens = await self._count_header(whole, self.tools)
        self._header_tokens = tokens or round(whole.weight * scale) + 200 * len(self.tools)
        if not budget.has_room(self._model.window, self.context.budget.header):
            await self._model.rediscover()
        if not budget.has_room(self._model.window, fixed := self.context.budget.header):
            text = replace(whole, tools=())
            system = min(await self._count_header(text, ()) or round(text.weight * scale), self._header_tokens)
            attached = fixed - self._header_tokens
            raise budget.no_room(self._model.window, system, self._header_tokens - system, attached)

    @property
    def must_be_stored(self) -> bool:
        """False while the view only adds messages as they were sent: a restart would decide the same again."""
        return any(entry.shown or entry.note for entry in self._services.views.unsaved(self.view))

    def store(self, key: bytes, lane: str, record: bool = True) -> None:
        """Make the view durable, in the order that leaves no citation without its file. This blocks.

        A store that cannot be written stops only a view that refers to something new.
        """
        services, history = self._services, self.arrival.history
        unsaved = services.views.unsaved(self.view)
        try:
            if not history.durable:
                raise StoreError(f"Cannot write the store in {services.store.root}. Is the disk full or read-only?")
            artifacts.save(services.store, history, (artifact for entry in unsaved for artifact in entry.artifacts))
            if unsaved and unsaved[0].form is Form.TOC:
                chapters.save(services.store, history, self.view.chapters)
            if record:
                self.view = services.views.save(history, key, lane, self.view)
        except StoreError:
            if any(entry.artifacts or entry.form in (Form.PREVIEW, Form.TOC) for entry in unsaved):
                raise

    async def _add_notes(self, seen: int) -> None:
        """Whatever else the model must be told goes inside the newest message, once."""
        view, context, store = self.view, self.context, self._services.store
        sent, due = self.arrival.request.header, self.arrival.effects
        from_user = view.entries[-1].message(context.messages).role in ("user", "system")
        if not (due or from_user or view.header != sent):
            return

        def noted() -> View:
            date = header.date_notice(view.header, sent) if view.header != sent else ""
            notes = [
                "" if any(date in entry.note for entry in view.entries) else date,
                *effects.notes(store, due, seen, bool(self._record.continuations), context),
                excerpts_for(self.past, view, context) if context.messages[-1].in_user_role else "",
            ]
            return with_note(view, "\n\n".join(filter(None, notes)), context)

        self.view = await asyncio.to_thread(noted)
        if self.view is not view:
            await self.fit()

    async def _count_borderline(self, new: Sequence[Message]) -> None:
        """Count the newest messages whose estimate cannot say whether they must be deferred."""
        context = self.context
        limit, room, counter = admission.result_limit(context), context.budget.room, context.counter

        def is_borderline(message: Message) -> bool:
            least = limit if habits.is_output(message) else room * 0.8
            return least / 2 < counter.message(message) < 2 * room and message.ceiling >= least and not message.media

        for message in await asyncio.to_thread(lambda: list(filter(is_borderline, new[-16:]))):
            text = "".join([message.reasoning, message.text, *(call.arguments for call in message.calls)])
            if tokens := await self._count_after_request([Message("assistant", text), _ANY_REQUEST]):
                self._counted[message] = tokens

    async def _count_view(self, context: Context) -> int | None:
        gauge, prompt = self.view.gauge, self.prompt
        fresh = [entry.message(context.messages) for entry in self.view.entries[gauge.entries :]]
        # Templates drop earlier reasoning when a new turn begins, so the old count no longer holds.
        rerendered = any(m.in_user_role for m in fresh) and any(m.reasoning for m in prompt.messages)
        if gauge.tokens and fresh and fresh[0].from_model and not (rerendered or meter.drift(self.view, context)):
            added = await self._count_after_request(fresh)
            return None if added is None else gauge.tokens + added
        return await self._count(prompt)

    async def _count_after_request(self, messages: Sequence[Message]) -> int | None:
        """What these messages add to a prompt, template and all."""
        base = await self._count_header(PromptHeader(), ())
        total = base and await self._count(Prompt(PromptHeader(), [_ANY_REQUEST, *messages]))
        return total - base if base and total and total > base else None

    async def _count_header(self, head: PromptHeader, tools: Sequence[Tool]) -> int | None:
        name = f"{head.digest}+{len(tools)}"
        return self._model.knowledge.counts.get(name) or await self._count(Prompt(head, [_ANY_REQUEST], tools), name)

    async def _count(self, prompt: Prompt, remember_as: str = "") -> int | None:
        if not self._model.can_count:
            return None
        pictures = sum(len(message.media) for message in prompt.messages)
        texts = [message.but(media=()) if message.media else message for message in prompt.messages]
        fields = self.arrival.dialect.as_chat(self.arrival.request, replace(prompt, messages=texts))
        tokens = await self._model.count(fields, remember_as)
        return tokens and tokens + pictures * self._services.settings.image_tokens
