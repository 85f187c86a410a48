"""The owner of one request's view. It does the counting and storing around the decisions in `window`."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from chapters.backends.model import Model
from chapters.backends.overflow import Overflow
from chapters.conversation.message import Message
from chapters.dialects.base import Prompt, Round
from chapters.engine import notes
from chapters.engine.counting import ExactCounts
from chapters.engine.engine import Engine, Job
from chapters.engine.saving import Saver
from chapters.errors import ChaptersError, ServerError, StoreError
from chapters.recall.references import Past
from chapters.store import chapters
from chapters.window import admission, budget, fitting, header, limits, meter, pictures, staleness
from chapters.window.context import Brief, Context, TokenCounter
from chapters.window.continuation import continued
from chapters.window.meter import Size
from chapters.window.reasons import Continued, Reason
from chapters.window.stubs import deferrals, with_note, with_note_refitted
from chapters.window.view import Chapter, Entry, Form, View

log = logging.getLogger(__name__)

_QUICK = 4000  # bytes of new text that take less time to admit than to hand to a thread


class Session:
    """One request's view and its size, from the view that was `stored` to the one that is saved. Others only read it.

    `continuations` has the sizes and the reason of each one, and `overflows` counts the server's refusals.
    """

    def __init__(self, engine: Engine, job: Job, model: Model) -> None:
        self._engine = engine
        self.job = job
        self.model = model
        self.history = job.incoming.history
        self.stored = job.stored or View(job.incoming.request.header)
        self.size = Size(0, 0, 0)
        self.continuations: list[Continued] = []
        self.overflows = 0
        self._view = self.stored
        self._first_sent: View | None = None
        self._has_hidden_rounds = False
        self._notice = ""
        self._counts = ExactCounts(model, job.incoming, lambda: self._image_tokens)
        self._header_tokens = 0
        self._claim = fitting.Claim()
        self._is_hopeful = False  # what the user sent was taken to cost less than usual, so that it would fit
        self._brief = Brief()
        self._context: Context | None = None
        self._basis: object = None
        self._tools = [hidden.tool for hidden in job.tools]
        self._messages = self.history.messages
        for addon in engine.addons:
            self._messages = addon.omit(self._messages)

    @property
    def view(self) -> View:
        return self._view

    @property
    def context(self) -> Context:
        """Made afresh only when what it follows from has changed, since a request asks for it a dozen times."""
        gauge = self._view.gauge
        basis = self.model.window, self._header_tokens, gauge.scale, gauge.reply, gauge.picture, self._claim
        made = self._context
        if made is None or basis != self._basis or made.messages is not self._messages or made.brief is not self._brief:
            made = self._context = self._new_context()
            self._basis = basis
        return made

    @property
    def past(self) -> Past:
        return Past(self._engine.store, self.history, staleness.relabelled(self._view.chapters, self.context))

    @property
    def prompt(self) -> Prompt:
        messages = self._view.messages(self.history.messages, self.job.incoming.attached)
        return Prompt(self._view.header, messages, self._tools)

    @property
    def slack(self) -> int:
        """Tokens by which the view can grow before it must continue."""
        return self.context.budget.limit - self.size.ceiling

    @property
    def output_limit(self) -> int:
        return limits.output_limit(self.size, self.context.budget, self._traits, bool(self.overflows))

    async def admit(self) -> None:
        """Take in the history's new messages, and continue if the room is then full or an addon asks."""
        seen, changes = self._view.length, self.job.changes
        new = self._messages[seen:]
        await self._use_header(keep_old=bool(seen))
        await self._take_in(new)

        self._view = notes.with_the_time(self._view, self.job, self.context)
        asked = [change.chapter for change in changes if change.continues]
        if asked or self.job.is_outdated:
            await self.measure()
            await self.continue_(Reason.ASKED if asked else Reason.RENEWED, chapter=asked[-1] if asked else None)
        else:
            await self.fit()
        if new and not new[-1].from_model and self._view.entries:
            await self._add_notes()

    async def measure(self, exactly: bool = False) -> None:
        """Find the view's size."""
        if self.model.state.most_pictures:
            self._view = pictures.newest_only(self._view, self.model.state.most_pictures, self.context)
        context = self.context
        self.size = meter.measure(self._view, context)
        if not limits.needs_count(self.size, context.budget, exactly):
            return
        steps = limits.uncounted_steps(self._view, context)
        tokens = await (self._counts.added_by(steps) if steps else self._counts.prompt(self.prompt))
        if tokens is None:
            self.size = self.size.cautious()
        else:
            self._anchor(tokens + (self._view.gauge.tokens if steps else 0))

    async def fit(self, reason: Reason = Reason.FULL) -> None:
        """Measure the view, and continue if it is too large."""
        await self.measure()
        if self.slack < 0:
            await self.model.rediscover()  # a server that restarted with a larger window spares us the cost
            await self.measure()  # a view that was hopeless before has not been counted
            if self.slack < 0:
                self._draw_on_reserve()
            if self.slack < 0:
                await self.continue_(reason)

    async def continue_(self, reason: Reason, shallowest: int = 0, chapter: str | None = None) -> None:
        """Archive the older part of the view, cutting deeper until what is left fits. `chapter` was asked for."""
        before = self.size.tokens
        await self._use_header(keep_old=False)
        full = with_note_refitted(self._view, self.context)
        self._brief, known = await asyncio.to_thread(self._for_the_toc, chapter)
        known = await asyncio.to_thread(staleness.relabelled, known, self.context)
        for depth in limits.depths(shallowest):
            self._view = await asyncio.to_thread(continued, full, known, depth, self.context, bool(chapter))
            await self.measure(exactly=True)
            full = replace(full, gauge=self._view.gauge)
            if self.slack >= 0:
                break
        limits.require_room_for_reply(self.size, self.context.budget)
        self.continuations.append(Continued(before, self.size.tokens, reason))

    async def recover(self, overflow: Overflow, attempt: int) -> None:
        """Learn from the server's refusal of the prompt, and make room for another attempt."""
        if overflow.pictures:
            if overflow.pictures < pictures.count(self.prompt.messages):
                self.model.state.most_pictures = overflow.pictures
            await self.fit()
            return
        believed, asked = self.model.window, min(self.job.incoming.request.output_limit or 0, self.output_limit)
        self.overflows += 1
        with suppress(ServerError):
            await self.model.rediscover()
        self.model.learn_window(overflow.window)
        refusal = limits.Refusal(overflow.window, overflow.prompt, attempt, asked, self.model.window != believed)
        recovery = limits.recovery(refusal, self.size, self.context.budget, self._traits)
        if recovery is None:
            return
        if self._is_hopeful:
            await self._admit_again(overflow.prompt)
            return
        if overflow.prompt and not self.size.guessed and not self.model.server.cuts_prompts:
            self._counts.correct(overflow.prompt - self.size.tokens)
        if attempt:
            self._view = pictures.doubted(self._view, self.context)
        if recovery.tokens:
            self._anchor(recovery.tokens)
        await self._measure_header()
        if recovery.always or self.slack < 0:
            await self.continue_(Reason.REFUSED, len(self.continuations))

    async def before_sending(self) -> None:
        """Store whatever the prompt refers to: before the model can see a reference, never after."""
        is_first = not self._has_hidden_rounds
        if self._saver.is_urgent(self._view):
            try:
                self._view = await asyncio.to_thread(
                    self._saver.save, self._view, self.history.tip if is_first else None
                )
            except StoreError:
                if not is_first or self.job.changes or not await self._do_without_store():
                    raise
        if is_first:
            self._first_sent = self._view

    async def refuse_if_cut(self) -> None:
        """Raise the error that a server owes us, if it would cut the prompt without one or leave no room to reply."""
        if self.model.server.cuts_prompts:
            await self._counts.refuse_if_cut(self.prompt, meter.measure(self._view, self.context), self.context.budget)

    def learn(self, answer: Round, generated: int, by_window: bool) -> None:
        """Anchor the meter on the server's own count, and size the reserve by what was generated."""
        if answer.usage.prompt and limits.is_believable(answer.usage.prompt, self.size, self._traits):
            self._believe(answer.usage.prompt)
        self._is_hopeful = False
        gauge = self._view.gauge
        longest = budget.longest_reply(gauge.reply, generated, by_window)
        self._view = replace(self._view, gauge=replace(gauge, reply=longest, window=self.model.window))
        if not self._has_hidden_rounds:
            self._first_sent = self._view

    async def add_hidden_round(self, said: Message, answers: Sequence[Message]) -> bool:
        """Add a round that the harness does not see. False, with the view as it was, if no reply would fit after it."""
        return await self._go_on_with(self._with_round(Form.HIDDEN, said, answers))

    async def add_notice(self, notice: str, needs_more: bool, reason: Reason = Reason.FULL) -> bool:
        """Tell the model why it is asked again, in place of the last such notice. False as for a hidden round.

        With `needs_more` it has to write the same again, so the view continues even if it is not full.
        """
        *older, newest = self._view.entries
        newest = replace(newest, note=newest.note.removesuffix(self._notice).rstrip())
        view = with_note(replace(self._view, entries=(*older, newest)), notice, self.context)
        self._notice = notice
        return await self._go_on_with(view, reason, continues=needs_more and len(self._view.entries) > 1)

    def add_last_round(self, said: Message, answers: Sequence[Message] = ()) -> None:
        """Add the round that ends a reply which had hidden calls."""
        self._view = self._with_round(Form.REPLY, said, answers)

    def save(self, reply: Message | None) -> View | None:
        """Keep what the next request will need, and return the view of the first prompt. This blocks."""
        first = self._first_sent
        if first and self.history.durable:
            first = self._saver.save_as_sent(first, bool(self.continuations))
            self._view = replace(self._view, id=first.id)
        if reply:
            self._saver.save_hidden_rounds(self._view, reply, self.stored.length == len(self.history.messages))
        return first

    def deferrals(self) -> list[tuple[int, int, int]]:
        return deferrals(self._first_sent, self.stored.length, self.context) if self._first_sent else []

    async def continue_after(self, reply: Message) -> bool:
        """Continue as if the harness had sent `reply` back already. False if that left nothing to keep."""
        if fitting.holds_document(self._view, self.context):  # the next question will need it
            return False
        key = self.history.key_after(reply)
        self.history = replace(self.history, messages=[*self.history.messages, reply], keys=[*self.history.keys, key])
        self._messages, self._claim = [*self._messages, reply], fitting.Claim()
        self._view = await asyncio.to_thread(admission.admit, self._view, self.context)
        await self.continue_(Reason.BETWEEN_TURNS)
        if self._view.entries[-1].form is Form.TOC:  # the reply is not in the store until the harness returns it
            return False
        self._view = await asyncio.to_thread(self._saver.save, self._view, key)
        return True

    @property
    def _saver(self) -> Saver:
        return Saver(self._engine.store, self._engine.views, self.history, self.job.variant)

    @property
    def _traits(self) -> limits.Traits:
        return limits.Traits(self.model.can_count, self.model.server.stops_at_window)

    @property
    def _image_tokens(self) -> int:
        return self._view.gauge.picture or self._engine.settings.image_tokens

    def _new_context(self) -> Context:
        settings, gauge, attached = self._engine.settings, self._view.gauge, self.job.incoming.attached
        counter = TokenCounter(gauge.scale, self._image_tokens, self._counts.of_messages)
        fixed = self._header_tokens + sum(counter.message(message) for _, message in attached)
        shares = budget.budget_for(self.model.window, fixed, gauge.reply, settings)
        shares = fitting.yielded(shares, self._claim, self.job.incoming.request.output_limit)
        history = replace(self.history, messages=self._messages)
        return Context(history, settings, shares, counter, bool(self._tools), attached, self._brief)

    def _anchor(self, tokens: int) -> None:
        self._view = meter.anchor(self._view, self.context, tokens)
        self.size = Size(tokens, tokens, 0)

    def _believe(self, reported: int) -> None:
        """Take the server's word for the prompt's size, and learn why we had another."""
        if self.model.server.cuts_prompts and limits.was_cut(reported, self._view, self.context):
            log.warning("%s | the server cut the prompt, so the next one continues", self.history.conversation)
            self.overflows += 1
            self._anchor(self.model.window)
            return
        if not self.size.guessed:
            self._counts.correct(reported - self.size.tokens)
        self._view = pictures.learnt(self._view, self.size, reported, self.context)
        self._anchor(reported)

    async def _take_in(self, new: Sequence[Message]) -> None:
        """Decide how the new messages will look. Nothing is deferred to fit a window that has since grown."""
        if self._may_try:
            gauge = fitting.hopeful(self._view, self.model.can_count, self.context)
            self._is_hopeful, self._view = gauge is not self._view.gauge, replace(self._view, gauge=gauge)
        before, window = self._view, self.model.window
        quick = min(_QUICK, admission.result_limit(self.context))
        if self.job.changes or sum(len(message.wire) for message in new) > quick:
            await self._counts.borderline(new, self.context)
            self._view = await asyncio.to_thread(self._admitted)
        else:
            self._view = self._admitted()
        if any(entry.form is Form.STUB and entry.number > before.length for entry in self._view.entries):
            await self.model.rediscover()
            if self.model.window > window:
                self._view = before
                await self._take_in(new)

    async def _admit_again(self, reported: int | None) -> None:
        """Start over after the server has refused what was hoped to fit."""
        cost = self.stored.gauge.picture
        if reported:
            cost = pictures.learnt(self._view, self.size, reported, self.context).gauge.picture
        self._view, self._claim, self._is_hopeful = pictures.with_cost(self.stored, cost), fitting.Claim(), False
        self.continuations.clear()
        await self.admit()

    def _draw_on_reserve(self) -> None:
        """Take room from the reply for what the user has sent, where a continuation would cut it."""
        self._claim = fitting.Claim()
        is_first_seen = self.stored.length in (0, len(self._messages))
        self._claim = fitting.claim_of(self._view, self.size, is_first_seen, self.context)
        if self._claim.room and self._may_try:
            self.size = fitting.without_caution(self.size, self.context.budget)

    @property
    def _may_try(self) -> bool:
        """Whether a prompt of doubtful size can be left to the server, because it refuses one and never cuts it."""
        return not (self.overflows or self.model.server.cuts_prompts)

    def _admitted(self) -> View:
        context = self.context
        view = admission.admit(self._view, context)
        for change in self.job.changes:
            view = change.edit(view, context)
        return view

    async def _go_on_with(self, view: View, reason: Reason = Reason.FULL, continues: bool = False) -> bool:
        """Take up `view` for the next round of a reply, if room for that can be made."""
        before = self._view, self.size
        self._view, self._has_hidden_rounds = view, True
        try:
            if continues:
                self._claim = fitting.Claim()
                await self.measure()
                await self.continue_(reason)
            else:
                await self.fit(reason)
        except ChaptersError as error:
            if error.code != "header_too_large":
                raise
            self._view, self.size = before
            return False
        return True

    def _with_round(self, form: Form, said: Message, answers: Sequence[Message]) -> View:
        number = len(self._messages) + 1
        call = Entry(number, form, admission.repaired(number, said).shown or said)
        return self._view.plus(call, *(Entry(number, Form.HIDDEN, answer) for answer in answers))

    def _for_the_toc(self, asked: str | None) -> tuple[Brief, Sequence[Chapter]]:
        """What the addons have to say, and the chapters that are written already."""
        store, brief, known = self._engine.store, Brief(), self._view.chapters
        for addon in self._engine.addons:
            brief = addon.brief(brief, self)
        if not asked:
            return brief, chapters.along(store, self.history, known)
        chosen = chapters.chain(store, asked)
        return brief, chosen if chosen and chosen[: len(known)] == known else known

    async def _use_header(self, keep_old: bool) -> None:
        """Take up the request's header, unless the cached one may stand in for it."""
        kept = self._view.header
        sent = header.in_first_order(kept, self.job.incoming.request.header)
        if kept != sent and not (keep_old and header.can_keep(self._view, sent)):
            self._view = replace(self._view, header=sent)
        await self._measure_header()

    async def _measure_header(self) -> None:
        """Count the header, and refuse one that leaves no room."""
        whole, scale = self._view.header, self._view.gauge.scale
        self._header_tokens = await self._counts.header(whole, self._tools, scale)
        fixed = self.context.budget.header
        if not budget.has_room(self.model.window, fixed):
            await self.model.rediscover()
        if not budget.has_room(self.model.window, fixed):
            system = min(await self._counts.header(replace(whole, tools=()), (), scale), self._header_tokens)
            raise budget.no_room(self.model.window, system, self._header_tokens - system, fixed - self._header_tokens)

    async def _add_notes(self) -> None:
        view, context = self._view, self.context
        if not notes.may_be_due(view, self.job, context):
            return
        has_continued = bool(self.continuations)
        self._view = await asyncio.to_thread(
            lambda: notes.with_notes(view, self.job, self.past, has_continued, context)
        )
        if self._view is not view:
            await self.fit()

    async def _do_without_store(self) -> bool:
        """Show the new messages whole, so that nothing refers to a store that cannot be written. False if too large."""
        whole = await asyncio.to_thread(admission.whole, self._messages, self.stored.length + 1, len(self._messages))
        self._view = replace(self.stored, header=self._view.header).plus(*whole)
        self.continuations.clear()
        await self.measure(exactly=True)
        return self.slack >= 0
