// A minimal virtual DOM. Views describe elements with `h`, and `patch` changes only what differs,
// so focus, scroll and half-typed text survive a refresh. A string can only become a text node or
// an attribute's value, never markup.

const SVG = "http://www.w3.org/2000/svg";
const INVISIBLE = /[\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]/g;
const VIEW = Symbol("view"); // a symbol, so that JSON from the server cannot pose as a view
const rendered = new WeakMap();

/** `h("a.card", {href}, ...children)`. A `key` ties an element to one thing for its whole life. */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, class: extraClasses, ...rest } = props ?? {};
  const names = [...classes, extraClasses].join(" ").trim();
  return { [VIEW]: true, tag, key, children, props: { ...rest, class: names || null } };
}

/** Escapes zero-width and bidirectional characters, which could hide or reorder text. */
export function escapeInvisible(text) {
  return text.replace(
    INVISIBLE,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function patch(parent, children) {
  const before = rendered.get(parent) ?? new Map();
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
  rendered.set(parent, after);
}

/** An absent child keeps its place, so that toggling it does not recreate its siblings. */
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
  const isSvg = tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

function update(node, old, view) {
  if (typeof view === "string") {
    const text = escapeInvisible(view);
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
  else if (name === "checked") node.checked = Boolean(value);
  else if (name === "style") Object.assign(node.style, value);
  else if (name === "defaultValue") node.defaultValue = value; // a textarea's text, unescaped
  else if (value === null || value === undefined || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value);
}
