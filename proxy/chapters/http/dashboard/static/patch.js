// Updating the page in place. A node that stays keeps its focus, selection, scroll position and half-made click.

const handlers = new WeakMap(); // each element's listeners, by event
const dispatch = (event) => handlers.get(event.currentTarget)[event.type]?.(event);

/** Sets an element's listeners, in place of those that it had. */
export function listen(element, listeners) {
  handlers.set(element, listeners);
  for (const type of Object.keys(listeners)) element.addEventListener(type, dispatch);
}

/** Makes the children of `parent` look like `wanted`. Nodes pair up by tag and `data-key`, or else by tag and class. */
export function patch(parent, wanted) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const children = [...wanted].map((node) => {
    const old = spare.get(identity(node))?.pop();
    return old ? updated(old, node) : node;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  arrange(parent, children);
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0]}`;

function updated(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (old.getAttribute(name) !== fresh.getAttribute(name)) copyAttribute(name, old, fresh);
  }
  listen(old, handlers.get(fresh));
  patch(old, fresh.childNodes);
  return old;
}

function copyAttribute(name, old, fresh) {
  if (name === "open") return; // the reader's to decide
  if (name === "style") old.style.cssText = fresh.style.cssText; // the policy forbids setting the attribute
  else if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  else old.removeAttribute(name);
  if (name === "value" && old.matches("input, textarea") && old.value !== fresh.value) old.value = fresh.value;
}

/** Moving a node takes its focus away, so the others move around the one that has it. */
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    if (child.contains(document.activeElement)) while (next !== child) next = takeOut(next);
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** Removes a node, and returns the one after it. */
function takeOut(node) {
  const after = node.nextSibling;
  node.remove();
  return after;
}
