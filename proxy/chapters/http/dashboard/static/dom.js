// Elements are built from nodes and strings, never from markup, so that archived text can only ever be text.

import { listen, patch } from "./patch.js";

export const html = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, rest);

/**
 * `name` is "tag.class.class". Attributes come first, if any: `on` holds listeners, `style` properties, and `key`
 * tells an element from its siblings. `show` may use an older element in its place, so listeners keep no nodes.
 */
function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const { on = {}, style = {}, key, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [attribute, value] of Object.entries({ ...attributes, "data-key": key })) {
    if (value != null && value !== false) element.setAttribute(attribute, value);
  }
  for (const [property, value] of Object.entries(style)) element.style.setProperty(property, value);
  if (tag === "textarea") element.value = attributes.value;
  listen(element, on);
  element.append(fragment(rest));
  return element;
}

function fragment(children) {
  const made = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

/** Updates the element with this id, if it is on the page, to hold these children. */
export function show(id, ...children) {
  const element = document.getElementById(id);
  if (element) patch(element, fragment(children).childNodes);
}

export const card = (title, aside, ...body) =>
  html("section.card", { key: title, "aria-label": title }, html("div.card-head", html("h2", title), aside), body);

export const note = (text) => html("p.note", text);
export const refusal = (error) => html("p.error", { role: "alert" }, error.message);

/** The text with `size` characters marked from `start` on. The proxy counts code points, and strings do not. */
export function marked(text, start, size) {
  const characters = [...text];
  const piece = (from, to) => characters.slice(from, to).join("");
  return [piece(0, start), size > 0 && html("mark", piece(start, start + size)), piece(start + size)];
}
