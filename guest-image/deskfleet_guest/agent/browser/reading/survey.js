// Walks the document and gives the items as JSON, followed by the element of each that is one.

/** The root's overflow applies to the viewport, or the body's if the root has none. */
function start(root) {
  const { around } = options,
    style = getComputedStyle(root),
    body = document.body;
  const viewportOwner = style.overflow == "visible" && body ? body : root;
  const port = [0, 0, innerWidth, innerHeight],
    owner = getComputedStyle(viewportOwner);
  const fixed = narrowed({ view: around.view ?? port, reach: around.reach ?? port }, port);
  const overflows = [owner.overflowX, owner.overflowY].map(overflow =>
    around.fixed ? "hidden" : overflow.replace("visible", "auto"),
  );
  const { direction, writingMode } = getComputedStyle(body ?? root);
  const scroller = document.scrollingElement ?? root;
  const flow = overflowing(fixed, port, overflows, scroller, { direction, writingMode });
  topSpaces = { flow, absolute: flow, fixed };
  const scheme =
    style.colorScheme == "normal"
      ? (document.querySelector("meta[name=color-scheme]")?.content ?? "")
      : style.colorScheme;
  const dark = scheme.includes("dark") && !scheme.includes("light");
  return {
    index: -1,
    box: port,
    spaces: topSpaces,
    opacity: around.opacity,
    depth: around.depth,
    layer: { paint: dark ? [[18, 18, 18, 1]] : around.ground },
    clippedInks: [],
    viewportOwner,
    wanted: !options.inView && !focus,
  };
}

for (let node = focus; node; node = plain(node).parentNode ?? node.host) {
  towardsFocus.add(node);
  if (node instanceof ShadowRoot) shadows.set(node.host, node);
}
if (document.documentElement) visitAll([document.documentElement], start(document.documentElement));

for (const [at, doubt] of doubtful.entries()) {
  if (at > 1000 || !liesOnOther(doubt, backdrops)) doubt.item.text = "";
}

const elements = items.filter(item => item.tag);
const numbers = new Map(nodes.map((node, at) => [node, at]));
for (const [at, item] of elements.entries()) {
  const around = rows.around(nodes[at]);
  if (around.length) Object.assign(item, { rows: around, control: rows.captionOf(nodes[at]) });
  item.labels &&= [...new Set(item.labels)].map(node => numbers.get(node)).filter(n => n >= 0);
  const control = item.standsFor;
  delete item.standsFor;
  if (control && !elements[numbers.get(control)]?.role) {
    Object.assign(item, { role: roleOf(control), states: statesOf(control) });
  }
}
const brief = (key, value) => (value === false || value === "" ? undefined : value);
cut ||= elements.some(item => item.deeper);
return [JSON.stringify({ items, cut, rows: JSON.stringify(rows.table) }, brief), ...nodes];
