// Continuing now: the proposed chapters to edit, and then the receipt.

import { card, html, note, refusal, show } from "./dom.js";
import { Draft } from "./draft.js";
import { count, plural } from "./format.js";
import { ifRefused, link, steer } from "./places.js";

const AUTOMATIC = "Written for you if left empty";
const drafts = new Map(); // by conversation, so that a look at another tab loses nothing

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.isEdited)) event.preventDefault();
});

/** The proposal is fetched on arrival and after a refusal, so rows never change while someone types. */
export async function continuing({ conversation: { id }, visit }) {
  const draft = await visit.once("draft", async () => {
    if (!drafts.has(id)) drafts.set(id, new Draft(id));
    const opened = drafts.get(id);
    opened.error = await propose(opened).catch(ifRefused((error) => error));
    return opened;
  });
  return html("div", { id: panelId(draft) }, panel(draft));
}

const panelId = (draft) => `continuing-${draft.conversation}`;
const redraw = (draft) => show(panelId(draft), panel(draft));
const propose = async (draft) => draft.follow(await steer(draft.conversation, "segment"));

/** Returns a listener that makes a change to the draft, and shows it. */
const editing = (draft, change) => (event) => {
  change(event.target);
  draft.isEdited = true;
  redraw(draft);
};

async function submit(draft) {
  Object.assign(draft, { isSending: true, error: null });
  redraw(draft);
  try {
    draft.receipt = await steer(draft.conversation, "continue", draft.command());
    drafts.delete(draft.conversation);
  } catch (error) {
    const { start } = draft;
    await propose(draft).catch(() => null); // the first refusal is the one to show
    if (draft.start === start) draft.refuse(error);
    else
      draft.error = new Error(`Nothing of yours was archived. ${overtaking(draft)} Check the rest, and press again.`);
  }
  draft.isSending = false;
  redraw(draft);
  document.querySelector(draft.receipt ? ".heading" : ".at-fault")?.scrollIntoView({ block: "center" });
}

const overtaking = ({ start }) => `The conversation continued meanwhile, and has its chapters up to m${start - 1}.`;

function panel(draft) {
  const archive = html("a", { href: link({ conversation: draft.conversation, tab: "archive" }) }, "Open the archive");
  if (draft.receipt) return [card("Receipt", archive, receipt(draft.receipt)), overtaken(draft)];
  if (!draft.chapters.length) return card("Continue from here", archive, note(draft.error.message));
  return [overtaken(draft), card("Continue from here", null, form(draft))];
}

function form(draft) {
  const on = {
    submit(event) {
      event.preventDefault();
      submit(draft);
    },
    // Enter in a title must not archive anything.
    keydown: (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault(),
  };
  const handoff = field("textarea", draft, draft, "note", {
    rows: 4,
    placeholder: "Where things stand, and what is next",
  });
  const button = html("button.primary", { disabled: draft.isSending }, "Archive and continue");
  return html(
    "form.proposal",
    { on },
    html(
      "div.rows",
      draft.chapters.map((chapter, at) => chapterRow(draft, chapter, at)),
    ),
    html("label", "Handoff note", handoff),
    note(
      "Steps after these chapters are archived too. The next request starts from the table of contents and this note.",
    ),
    html("div.submit", draft.error && refusal(draft.error), button),
  );
}

function chapterRow(draft, chapter, at) {
  const isAtFault = chapter === draft.atFault;
  const edge = (name, label) => {
    const input = editing(draft, ({ value }) => draft.resize(chapter, { [name]: value && Number(value) }));
    return html("input", {
      type: "number",
      required: true,
      min: 1,
      value: chapter[name],
      "aria-label": label,
      on: { input },
    });
  };
  const action = (label, change, disabled) =>
    html("button", { type: "button", disabled, on: { click: editing(draft, change) } }, label);
  const label = (name) => field("input", draft, chapter, name, { placeholder: AUTOMATIC });
  return html(
    isAtFault ? "fieldset.chapter.at-fault" : "fieldset.chapter",
    { key: chapter.key, "aria-label": `Chapter ${at + 1}`, "aria-invalid": isAtFault },
    html(
      "div.actions",
      html("span.range", "m", edge("first", "First message"), "to m", edge("last", "Last message")),
      action("Split", () => draft.split(at), !draft.middle(chapter)),
      at + 1 < draft.chapters.length && action("Merge with next", () => draft.merge(at)),
    ),
    html("label", "Title", label("title")),
    html("label", "Summary", label("summary")),
    html("div", resultList(draft, chapter)),
  );
}

function resultList(draft, chapter) {
  const tick = ({ message, tokens }) => {
    const change = editing(draft, ({ checked }) =>
      checked ? draft.inline.add(message) : draft.inline.delete(message),
    );
    const box = html("input", { type: "checkbox", checked: draft.inline.has(message), on: { change } });
    const size = html("span.figure", plural(tokens, "token"));
    return html("label.tick", { key: message }, box, html("span.id", `m${message} `), size);
  };
  const results = draft.resultsIn(chapter);
  const advice = note("Tool results. Tick a large one to keep it inline in the chapter.");
  return results.length && [advice, html("div.ticks", results.map(tick))];
}

/** A box that edits `owner[name]`. */
function field(tag, draft, owner, name, attributes) {
  const input = editing(draft, ({ value }) => (owner[name] = value));
  return html(tag, { ...attributes, value: owner[name], on: { input } });
}

/** What was typed for messages that were archived before it could be used. */
function overtaken(draft) {
  const click = editing(draft, () => draft.noteOvertaken());
  const button = !draft.receipt && html("button", { on: { click } }, "Move to the note");
  const reason = note(`${overtaking(draft)} A chapter is never rewritten, so this text is in none.`);
  return (
    draft.overtaken.length &&
    card("Your unused titles", button, reason, html("pre.evidence", draft.overtaken.join("\n")))
  );
}

function receipt({ before, after, files, chapters }) {
  const file = ([path, sha], at) => {
    const { first, last, title } = chapters[at];
    return html(
      "li",
      html("strong", `m${first}-m${last} ${title}`),
      html("code", path),
      html("code.dim", `sha256 ${sha}`),
    );
  };
  return [
    html(
      "p",
      `The next request starts from the table of contents: about ${count(before)} tokens before, ${count(after)} after.`,
    ),
    html("ul.files", Object.entries(files).map(file)),
  ];
}
