// Fills in the item for an element that the walk visits: its role, state, labels and frame.

const CONTROL_ROLES =
  wordSet(`button link checkbox radio switch option tab treeitem menuitem textbox
  menuitemcheckbox menuitemradio searchbox combobox listbox slider spinbutton`);
/** What may set an element apart from its neighbours. The background comes first. */
const LOOK = ["backgroundColor", "color", "fontWeight", "borderBottomColor", "borderLeftColor"];

/** The context for the snapshot of an iframe's document, in that frame's own coordinates. */
function frameProperties(element, inner, space) {
  const { box, style, layer, opacity } = inner,
    port = paddingBox(element, box);
  const scale = (box[2] - box[0]) / (element.offsetWidth || 1);
  const origin = ["Left", "Top"].map(
    (side, i) => port[i] + parseFloat(style[`padding${side}`]) * scale,
  );
  const inside = area =>
    intersect(area, port).map((edge, side) => (edge - origin[side % 2]) / scale);
  const fixed = element.getAttribute("scrolling") == "no";
  const [view, scrollable] = [inside(space.view), inside(space.scrollable)];
  const background = backgroundsAt(layer, centre(box));
  return {
    origin,
    scale,
    frameContext: { view, scrollable, background, opacity, fixed, depth: inner.depth },
  };
}

function describe(node, element, item, inner, space) {
  const { style, box } = inner,
    tag = element.localName;
  const transparent = inner.opacity < MIN_OPACITY;
  if (!transparent)
    Object.assign(item, { hiddenLabel: hiddenLabelOf(element), hint: hintOf(element) });
  item.pointer = style.cursor == "pointer" && inner.outerCursor != "pointer";
  item.role = roleOf(element);
  if (/^(table|grid|treegrid)$/.test(item.role))
    item.counts = [element.ariaRowCount, element.ariaColCount].map(count => parseInt(count) || 0);
  if (tag == "a" && style.cursor == "pointer" && !item.role) item.pointer = true;
  if (options.errors) item.error = isErrorMessage(element);
  if (options.errors && element.matches(":user-invalid")) item.invalid = element.validationMessage;
  if (item.role || item.pointer) {
    item.states = statesOf(element);
    const isField = ["input", "textarea", "select", "option"].includes(tag);
    const indent =
      parseFloat(style.textIndent) * (style.textIndent.endsWith("%") ? box[2] / 100 : 1);
    const legible = isField && Math.abs(indent) < box[2] - box[0] && isLegible(inner, box);
    Object.assign(item, fieldProperties(element, style, legible, item.states));
    if (!element.firstChild && !item.hiddenLabel && !transparent)
      item.hiddenLabel = generatedText(node);
    item.labels = [...(element.ariaLabelledByElements ?? []), ...(element.labels ?? [])];
    item.blocked = item.box && isBlocked(node, item.box);
    if (!isField && !element.matches(":hover")) item.look = LOOK.map(key => style[key]).join(";");
    if (options.accessibleName && (item.pointer || CONTROL_ROLES.has(item.role)))
      item.accessibleName = accessibleNameOf(node);
    item.editable = element.isContentEditable;
  }
  if (tag == "label" && ["checkbox", "radio"].includes(node.control?.type)) {
    item.standsFor = node.control;
  }
  const embeds = /^(embed|object)$/.test(tag) && element.type != "application/x-google-chrome-pdf";
  if (tag == "iframe" || tag == "frame" || embeds) item.frame = frameProperties(element, inner, space);
  item.scrolls =
    /auto|scroll/.test(style.overflow) &&
    tag != "html" &&
    node != inner.viewportOwner &&
    (element.scrollHeight > element.clientHeight + MIN_SIZE ||
      element.scrollWidth > element.clientWidth + MIN_SIZE);
  if (item.scrolls) {
    const port = paddingBox(element, box),
      whole = { view: port, scrollable: port };
    const overflows = [style.overflowX, style.overflowY];
    item.more = sidesWithMore(overflowSpace(whole, port, overflows, element, style));
  }
}

/** Keeps a hidden file input, which still takes uploads, and a boxless link around floats. */
function describeHidden(node, element, item, visible, outer) {
  if (node instanceof HTMLInputElement && node.type == "file") {
    if (outer.style.visibility != "visible" || outer.opacity < MIN_OPACITY) return;
    const props = { role: "button", type: "file", states: ["hidden"], labels: [...node.labels] };
    Object.assign(item, props, { value: [...node.files].map(file => file.name).join(", ") });
  } else if (visible && element.firstChild && (item.role = roleOf(element))) {
    Object.assign(item, { noOwnBox: true, states: statesOf(element), href: hrefOf(element) });
  }
}
