// Continuing now: the proposed chapters to edit, and then the receipt.

import { card, fill, html, note, refusal } from "./dom.js";
import { Draft } from "./draft.js";
import { count, plural } from "./format.js";
import { link, steer } from "./places.js";

const AUTOMATIC = "Written for you if left empty";
const drafts = new Map(); // by conversation, so that a look at another tab loses nothing

export async function continuing({ conversation: { id } }) {
  const draft = drafts.get(id) ?? new Draft();
  const propose = async () => draft.follow((await steer(id, "segment")).chapters);
  try {
    await propose();
  } catch (error) {
    return card("Continue from here", null, note(error.message));
  }
  drafts.set(id, draft);

  const [holder, list, verdict] = [html("div"), html("div"), html("div")];
  const button = html("button.primary", "Archive and continue");
  const drawChapters = () => fill(list, draft.chapters.map((_, at) => chapterRow(draft, at, drawChapters)));

  async function submit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      fill(holder, receipt(await steer(id, "continue", draft.command()), id));
      drafts.delete(id);
      holder.scrollIntoView({ block: "nearest" });
    } catch (error) {
      const moved = await propose().catch(() => false);
      if (moved) drawChapters();
      fill(verdict, refusal(error), moved && note("The conversation has moved on. The chapters now reach its end."));
      button.disabled = false;
    }
  }

  const handoff = field("textarea", draft, "note", { rows: 4, placeholder: "Where things stand, and what is next" });
  // Enter in a title must not archive anything.
  const keydown = (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault();
  const form = html(
    "form.proposal",
    { on: { submit, keydown } },
    drawChapters(),
    html("label", "Handoff note", handoff),
    note("The next request starts from the table of contents and this note."),
    html("div.submit", verdict, button),
  );
  return fill(holder, card("Continue from here", null, form));
}

function chapterRow(draft, at, redraw) {
  const chapter = draft.chapters[at];
  const results = html("div");
  const [title, summary] = ["title", "summary"].map((name) => field("input", chapter, name, { placeholder: AUTOMATIC }));
  const [first, last] = [["First message", chapter.first], ["Last message", chapter.last]].map(([label, value]) =>
    html("input", { type: "number", required: true, min: 1, value, "aria-label": label, on: { input: resized } }),
  );
  const action = (label, change) => {
    const click = () => {
      change();
      redraw();
    };
    return html("button", { type: "button", on: { click } }, label);
  };
  const split = action("Split", () => draft.split(at));
  const merge = at + 1 < draft.chapters.length && action("Merge with next", () => draft.merge(at));

  function resized() {
    draft.resize(chapter, Number(first.value), Number(last.value));
    [title.value, summary.value] = [chapter.title, chapter.summary];
    split.disabled = !draft.middle(chapter);
    fill(results, resultList(draft, chapter));
  }

  resized();
  return html(
    "fieldset.chapter",
    { "aria-label": `Chapter ${at + 1}` },
    html("div.actions", html("span.range", "m", first, "to m", last), split, merge),
    html("label", "Title", title),
    html("label", "Summary", summary),
    results,
  );
}

function resultList(draft, chapter) {
  const tick = ({ message, tokens }) => {
    const change = ({ target }) => (target.checked ? draft.inline.add(message) : draft.inline.delete(message));
    const box = html("input", { type: "checkbox", checked: draft.inline.has(message), on: { change } });
    return html("label.tick", box, html("span.id", `m${message} `), html("span.figure", plural(tokens, "token")));
  };
  const results = draft.resultsIn(chapter);
  const advice = note("Tool results. Tick a large one to keep it inline in the chapter.");
  return results.length && [advice, html("div.ticks", results.map(tick))];
}

/** A box that edits `owner[name]`. */
function field(tag, owner, name, attributes) {
  const box = html(tag, { ...attributes, on: { input: () => (owner[name] = box.value) } });
  box.value = owner[name];
  return box;
}

function receipt({ before, after, files }, conversation) {
  const file = ([path, sha]) => html("li", html("code", path), html("code.dim", `sha256 ${sha}`));
  return card(
    "Receipt",
    html("a", { href: link({ conversation, tab: "archive" }) }, "Open the archive"),
    html("p", `The next request starts from the table of contents: about ${count(before)} tokens before, ${count(after)} after.`),
    html("ul.files", Object.entries(files).map(file)),
  );
}
