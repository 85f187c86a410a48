// Elements are built from nodes and strings, never from markup, so that archived text can only ever be text.

export const html = (name, ...rest) => build((tag) => document.createElement(tag), name, rest);
export const svg = (name, ...rest) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), name, rest);

/** `name` is "tag.class.class". Attributes come first, if any; `on` holds listeners and `style` properties. */
function build(create, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = create(tag);
  const { on = {}, style = {}, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(key, value);
  }
  for (const [event, listener] of Object.entries(on)) element.addEventListener(event, listener);
  Object.assign(element.style, style);
  return fill(element, rest);
}

export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

export const card = (title, aside, ...body) =>
  html("section.card", { "aria-label": title }, html("div.card-head", html("h2", title), aside), body);

export const note = (text) => html("p.note", text);
export const refusal = (error) => html("p.error", { role: "alert" }, error.message);
