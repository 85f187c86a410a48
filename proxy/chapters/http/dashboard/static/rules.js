// The rules, with those that wait first, and the buttons that approve and revoke them.

import { card, fill, html, note, refusal } from "./dom.js";
import { plural } from "./format.js";
import { ask, post } from "./places.js";

const ORDER = ["waiting", "altered", "approved"];
const INVISIBLE = /((?![\n\t])[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}])/u;

export async function rulesPage() {
  const rules = (await ask("rules")).toSorted((one, other) => ORDER.indexOf(one.state) - ORDER.indexOf(other.state));
  const aside = note("An approved rule reaches new conversations at once, and others at their next continuation.");
  const body = rules.length ? html("ul", rules.map(row)) : note("There are none. `chapters rule add` writes one.");
  return card("Rules", aside, body);
}

/** Keeps the count beside the link to this page. */
export async function countWaiting() {
  const waiting = (await ask("rules")).filter((rule) => rule.state === "waiting").length;
  fill(document.getElementById("rules"), "Rules", waiting && html("span.badge.waiting", `${waiting} waiting`));
}

/** A row changes where it stands, so that another rule's button never slides under the pointer. */
function row(rule) {
  const verdict = html("div");
  async function click(event) {
    if (event.detail > 1) return; // the second half of a double click would undo the first
    try {
      const changed = row(await post(`rules/${rule.sha}/${rule.approved ? "revoke" : "approve"}`));
      item.replaceWith(changed);
      changed.querySelector("button")?.focus();
      await countWaiting();
    } catch (error) {
      fill(verdict, refusal(error));
    }
  }
  const button = rule.approved
    ? html("button", { on: { click } }, "Revoke")
    : rule.intact && html("button.primary", { on: { click } }, "Approve");
  const facts = [
    rule.project ? `project ${rule.project}` : "no project",
    rule.category,
    `by a ${rule.author}`,
    `from ${rule.origin || "this machine"}`,
    plural(rule.tokens, "token"),
  ];
  const item = html(
    "li.entry",
    html("div.actions", html(`span.badge.${rule.state}`, rule.state), html("span.id", rule.id), button),
    note(facts.join(" · ")),
    html("pre", spelled(rule.text)),
    !rule.intact && note(`${rule.path} has been altered since it was written, so the rule is not in force.`),
    verdict,
  );
  return item;
}

/** A model reads characters that a person would not see, so they are shown by number. */
function spelled(text) {
  const number = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(INVISIBLE).map((piece, at) => (at % 2 ? html("mark", number(piece)) : piece));
}
