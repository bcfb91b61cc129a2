// Views describe elements, and `patch` changes only what differs, so focus, scroll and half-typed
// text outlast a refresh. A string can only ever become a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";
const STEERING = /[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]/g;
const VIEW = Symbol("view"); // which no JSON can hold
const drawn = new WeakMap();

/** `h("a.card", {href}, ...children)`. A `key` ties an element to one thing for its whole life. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, class: more, ...rest } = props ?? {};
  const names = [...classes, more].join(" ").trim();
  return { [VIEW]: true, tag, key, children, props: { ...rest, class: names || null } };
}

/** No row or page gets to hide characters or to reorder the console's words. */
export function unsteered(text) {
  return text.replace(STEERING, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function patch(parent, children) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  for (const [slot, view] of slots(children, "")) {
    const { node, props } = before.get(slot) ?? { node: create(parent, view), props: {} };
    update(node, props, view);
    after.set(slot, { node, props: view.props });
  }
  for (const [slot, { node }] of before) if (!after.has(slot)) node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, after);
}

/** An absent child keeps its place, so that its coming and going does not remake its siblings. */
function* slots(view, path) {
  if (Array.isArray(view)) {
    for (const [index, child] of view.entries())
      yield* slots(child, `${path}/${child?.key ?? index}`);
  } else if (view || view === 0) {
    yield view[VIEW] ? [`${path}:${view.tag}`, view] : [path, String(view)];
  }
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(node, old, view) {
  if (typeof view === "string") {
    const text = unsteered(view);
    if (node.data !== text) node.data = text;
    return;
  }
  for (const name of Object.keys({ ...old, ...view.props })) {
    if (view.props[name] !== old[name]) set(node, name, view.props[name]);
  }
  patch(node, view.children);
}

/** What a handler returns is dropped, since a stray `false` would cancel its event. */
function set(node, name, value) {
  if (name.startsWith("on")) node[name] = (event) => void value?.(event);
  else if (name === "style") Object.assign(node.style, value);
  else if (value === null || value === undefined || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
