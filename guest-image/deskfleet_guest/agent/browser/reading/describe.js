// What is recorded about an element that the walk has reached.

const SPOKEN = wordsOf(`button link checkbox radio switch option tab treeitem menuitem textbox
  menuitemcheckbox menuitemradio searchbox combobox listbox slider spinbutton`);
const MOST_HIT_TESTS = 500;
let hitTests = 0;

function isCovered(node, box) {
  if (!options.covers || ++hitTests > MOST_HIT_TESTS) return false;
  const [x, y] = centre(box),
    root = plain(node).getRootNode();
  return [
    [x, y],
    [box[0] + 2, box[1] + 2],
    [box[2] - 2, box[3] - 2],
  ].every(point => {
    const hit = root.elementFromPoint(...point),
      holder = [node, ...(plain(node).labels ?? [])];
    return hit && !holder.some(one => plain(one).contains(hit)) && !plain(hit).contains(node);
  });
}

/** What the survey of the frame inside needs, in that frame's own coordinates. */
function frameFacts(element, inner, space) {
  const { box, style, layer, opacity } = inner,
    port = paddingBox(element, box);
  const scale = (box[2] - box[0]) / (element.offsetWidth || 1);
  const origin = ["Left", "Top"].map(
    (side, i) => port[i] + parseFloat(style[`padding${side}`]) * scale,
  );
  const inside = area => meet(area, port).map((edge, side) => (edge - origin[side % 2]) / scale);
  const fixed = element.getAttribute("scrolling") == "no";
  const [view, reach] = [inside(space.view), inside(space.reach)];
  const ground = groundAt(layer, centre(box));
  return { origin, scale, around: { view, reach, ground, opacity, fixed, depth: inner.depth } };
}

function describe(node, element, item, inner, space) {
  const { style, box } = inner,
    tag = element.localName;
  const transparent = inner.opacity < FAINTEST;
  if (!transparent) Object.assign(item, { unseen: unseenLabel(element), hint: hintOf(element) });
  item.pointer = style.cursor == "pointer" && inner.outerCursor != "pointer";
  item.role = roleOf(element);
  if (options.errors) item.error = isErrorMessage(element);
  if (options.errors && element.matches(":user-invalid")) item.invalid = element.validationMessage;
  if (item.role || item.pointer) {
    item.states = statesOf(element);
    const isField = ["input", "textarea", "select", "option"].includes(tag);
    const indent =
      parseFloat(style.textIndent) * (style.textIndent.endsWith("%") ? box[2] / 100 : 1);
    const legible = isField && Math.abs(indent) < box[2] - box[0] && isLegible(inner, box);
    Object.assign(item, fieldFacts(element, style, legible, item.states));
    if (!element.firstChild && !item.unseen && !transparent) item.unseen = generatedText(node);
    item.labels = [...(element.ariaLabelledByElements ?? []), ...(element.labels ?? [])];
    item.covered = item.box && isCovered(node, item.box);
    if (options.spoken && (item.pointer || SPOKEN.has(item.role))) item.spoken = spokenName(element);
    item.editable = element.isContentEditable;
  }
  if (tag == "label" && ["checkbox", "radio"].includes(node.control?.type)) {
    item.standsFor = node.control;
  }
  if (tag == "iframe" || tag == "frame") item.frame = frameFacts(element, inner, space);
  item.scrolls =
    /auto|scroll/.test(style.overflow) &&
    tag != "html" &&
    tag != "body" &&
    (element.scrollHeight > element.clientHeight + SLIVER ||
      element.scrollWidth > element.clientWidth + SLIVER);
}

/** A hidden file input still takes uploads, and a link around floats has no box of its own. */
function describeUnshown(node, element, item, visible, outer) {
  if (node instanceof HTMLInputElement && node.type == "file") {
    if (outer.style.visibility != "visible" || outer.opacity < FAINTEST) return;
    const facts = { role: "button", type: "file", states: ["hidden"], labels: [...node.labels] };
    Object.assign(item, facts, { value: [...node.files].map(file => file.name).join(", ") });
  } else if (visible && element.firstChild && (item.role = roleOf(element))) {
    Object.assign(item, { hollow: true, states: statesOf(element), href: addressOf(element) });
  }
}
