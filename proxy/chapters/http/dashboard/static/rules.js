// The rules, with those that wait first, and the buttons that approve and revoke them.

import { card, html, note, refusal, show } from "./dom.js";
import { plural } from "./format.js";
import { ask, post } from "./places.js";

const ORDER = ["waiting", "altered", "approved", "revoked"];
const INVISIBLE = /((?![\n\t])[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}])/u;

/** Rows stay where they stood and new ones come last, so that no other rule's button slides under the pointer. */
export async function rulesPage(visit) {
  const { order, errors } = await visit.once("rules", async () => ({ order: new Set(), errors: new Map() }));
  const rules = (await ask("rules")).toSorted((one, other) => ORDER.indexOf(one.state) - ORDER.indexOf(other.state));
  const bySha = new Map(rules.map((rule) => [rule.sha, rule]));
  for (const sha of bySha.keys()) order.add(sha);
  const rows = [...order]
    .filter((sha) => bySha.has(sha))
    .map((sha) => html("li.entry", { key: sha, id: sha }, row(bySha.get(sha), errors)));
  const aside = note("An approved rule reaches new conversations at once, and others at their next continuation.");
  return card("Rules", aside, rows.length ? html("ul", rows) : note("There are none. `chapters rule add` writes one."));
}

/** The link to this page, from each rule's state. */
export function rulesLink(states) {
  const waiting = Object.values(states).filter((state) => state === "waiting").length;
  return ["Rules", waiting && html("span.badge.waiting", `${waiting} waiting`)];
}

function row(rule, errors) {
  const button = (name, label, verb) =>
    html(name, { on: { click: (event) => decide(event, rule, verb, errors) } }, label);
  const decision = rule.approved
    ? button("button.decide", "Revoke", "revoke")
    : rule.intact && button("button.decide.primary", "Approve", "approve");
  const facts = [
    rule.project ? `project ${rule.project}` : "no project",
    rule.category,
    `by a ${rule.author}`,
    `from ${rule.origin || "this machine"}`,
    plural(rule.tokens, "token"),
  ];
  return [
    html(
      "div.actions",
      html(`span.badge.${rule.state}`, rule.state),
      html("span.id", rule.id),
      html("div.actions", rule.state === "waiting" && button("button.turn-down", "Turn down", "revoke"), decision),
    ),
    errors.has(rule.sha) && refusal(errors.get(rule.sha)),
    note(facts.join(" · ")),
    html("pre", spelled(rule.text)),
    !rule.intact && note(`${rule.path} has been altered since it was written, so the rule is not in force.`),
  ];
}

async function decide(event, rule, verb, errors) {
  if (event.detail > 1) return; // the second half of a double click would undo the first
  errors.delete(rule.sha);
  const changed = await post(`rules/${rule.sha}/${verb}`).catch((error) => void errors.set(rule.sha, error));
  show(rule.sha, row(changed ?? rule, errors));
  document.getElementById(rule.sha)?.querySelector(".error")?.scrollIntoView({ block: "nearest" });
}

/** A model reads characters that a person would not see, so they are shown by number. */
function spelled(text) {
  const number = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return text.split(INVISIBLE).map((piece, at) => (at % 2 ? html("mark", number(piece)) : piece));
}
