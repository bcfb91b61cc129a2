// One document's rendered elements and text, in order. `options` is described in _survey.py.

const HOSTS = wordsOf(`article aside blockquote body div footer h1 h2 h3 h4 h5 h6 header main nav p
  section span`);
const LEAVES = wordsOf("audio canvas frame iframe img input meter progress textarea video");
const UNDRAWN = wordsOf("defs clipPath mask marker pattern symbol title desc metadata");
const SHOWN_WHOLE = wordsOf("button link heading tab option menuitem checkbox radio switch");
const ONLY_IN_HTML = wordsOf("frame iframe input label option select textarea");
/** Often transparent, over a drawing of themselves. */
const RESTYLED = wordsOf("checkbox radio file range");
const CROWD = 200;

const items = [],
  nodes = [],
  doubtful = [],
  backdrops = [];
const shadows = new Map(closedRoots.map(root => [root.host, root]));
const labelIds = new Map(),
  towardsFocus = new Set();
const stopAt = performance.now() + options.milliseconds;
let cut = false,
  letters = 0,
  topSpaces;

function isLabel(element) {
  if (element.localName == "label") return true;
  if (!element.id) return false;
  const root = element.getRootNode();
  if (!labelIds.has(root)) {
    const labelled = [...plain(root).querySelectorAll("[aria-labelledby]")].map(plain);
    labelIds.set(root, wordsOf(labelled.map(e => e.getAttribute("aria-labelledby")).join(" ")));
  }
  return labelIds.get(root).has(element.id);
}

function childrenOf(node, element) {
  const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
  if (assigned.length) return assigned;
  if (node instanceof HTMLDetailsElement && !node.open) {
    return [...node.children].filter(child => child.localName == "summary").slice(0, 1);
  }
  return [...(element.shadowRoot ?? shadows.get(node) ?? element).childNodes];
}

/** Of very many siblings, those that can matter: in view, or holding a rare word of the query. */
function thinned(children, outer) {
  if (children.length <= CROWD || (outer.wanted && !options.words)) return children;
  const chosen = new Set(options.words ? children.slice(0, CROWD) : []);
  const texts = options.words && children.map(c => (plain(c).outerHTML ?? c.data).toLowerCase());
  for (const word of options.words ?? []) {
    const holders = children.filter((_, at) => texts[at].includes(word));
    if (holders.length <= CROWD) holders.forEach(child => chosen.add(child));
  }
  return children.filter(child => {
    if (!(child instanceof Element) || chosen.has(child) || towardsFocus.has(child)) return true;
    const box = boxOf(plain(child).getBoundingClientRect());
    return !hasArea(box) || hasArea(meet(box, [-CROWD, -CROWD, innerWidth, innerHeight + CROWD]));
  });
}

function visitText(node, outer) {
  if (!node.data.trim()) return void items.push({ parent: outer.index, text: " " });
  const { view, reach } = outer.spaces.flow,
    seen = lettersOf(node, reach, outer.box);
  if (!seen || outer.style.webkitTextSecurity != "none") return;
  const kept =
    outer.style.whiteSpaceCollapse == "collapse" ? seen.text.replace(/\s+/g, " ") : seen.text;
  const item = { parent: outer.index, text: kept },
    inView = meet(seen.box, view);
  if (!isLegible(outer, seen.box, item)) return;
  if (inView[2] > inView[0] && inView[3] - inView[1] > SLIVER) item.box = inView;
  items.push(item);
  if (!outer.wanted && !(options.inView && item.box)) return;
  letters += kept.length;
  cut ||= node.length > LONGEST_TEXT && !options.inView && options.letters < LONGEST_TEXT;
  return true;
}

/** A background stays put while its content scrolls, so it lies under all of `reach`. */
function layerOf(node, style, box, reach, under) {
  if (style.visibility != "visible" || style.backgroundClip == "text") return under;
  const paint = PICTURES.has(plain(node).localName) ? null : paintOf(style);
  if (paint && !paint.length) return under;
  const isCanvas = node == document.documentElement || (node == document.body && !under.under);
  const layer = { node, box: isCanvas ? null : reach, paint, under };
  if (!isCanvas) backdrops.push({ node, box, paint });
  return layer;
}

/** Whether it, or anything in it, is wanted. What is not is taken out again. */
function visitElement(node, outer) {
  const element = plain(node),
    tag = element.localName,
    style = getComputedStyle(node);
  const display = style.display,
    boxless = display == "contents";
  const item = { parent: outer.index, tag, block: !boxless && !/^(inline|ruby)/.test(display) };
  const isUpload = node instanceof HTMLInputElement && node.type == "file";
  if (UNDRAWN.has(tag) || (display == "none" && !isUpload)) return false;
  if (ONLY_IN_HTML.has(tag) && !(node instanceof HTMLElement)) return false;
  const onTop = style.position != "static" && element.matches(":modal, :popover-open");
  const own = boxless ? 1 : opacityOf(style);
  const opacity = (onTop ? options.around.opacity : outer.opacity) * own;
  const restyled = tag == "select" || (tag == "input" && RESTYLED.has(node.type));
  const box = boxless ? outer.box : boxOf(element.getBoundingClientRect());
  if ((opacity < FAINTEST && !restyled) || (isStranded(box, outer.box) && !isUpload)) return false;
  const clips =
    node != document.documentElement &&
    node != outer.viewportOwner &&
    (tag == "svg" || !/^(inline$|table-row|table-.*-group)/.test(display));
  const [space, spaces] = boxless
    ? [outer.spaces.flow, outer.spaces]
    : spacesOf(element, style, box, onTop ? topSpaces : outer.spaces, clips);
  const visible = style.visibility == "visible";
  const shown =
    visible && hasArea(meet(box, space.reach)) && (boxless || element.checkVisibility());
  const inView = shown && hasArea(meet(box, space.view));
  const content = spaces.flow == space ? box : spaces.flow.reach;
  const layer = boxless ? outer.layer : layerOf(node, style, box, content, outer.layer);
  const inner = {
    ...outer,
    index: items.length,
    style,
    box,
    spaces,
    opacity,
    layer,
    inks: null,
    depth: outer.depth + 1,
    outerCursor: outer.style?.cursor,
    lineage: { node, up: outer.lineage },
  };
  if (style.backgroundClip == "text") inner.clippedInks = paintOf(style) ?? [[128, 128, 128, 1]];
  const [firstItem, firstNode] = [items.length, nodes.length];
  items.push(item);
  nodes.push(node);
  item.focus = node == focus;
  item.host = !element.shadowRoot && !shadows.has(node) && (HOSTS.has(tag) || tag.includes("-"));
  if (inView) item.box = meet(box, space.view);
  item.shown = shown;
  if (shown) describe(node, element, item, inner, space);
  else describeUnshown(node, element, item, visible, outer);
  let wanted = outer.wanted || item.focus || isLabel(element);
  const seen =
    options.inView &&
    (inView || (item.host && tag.includes("-") && !shown) || (isUpload && items[outer.index].box));
  inner.wanted = wanted || (seen && SHOWN_WHOLE.has(item.role));
  wanted ||= seen;
  const closed =
    LEAVES.has(tag) ||
    style.contentVisibility == "hidden" ||
    (tag == "select" && !node.multiple && node.size < 2) ||
    tag == "option";
  if (!closed) wanted = visitAll(thinned(childrenOf(node, element), inner), inner) || wanted;
  if (!wanted) [items.length, nodes.length] = [firstItem, firstNode];
  return wanted;
}

function visitAll(children, outer) {
  let wanted = false;
  for (const child of children) {
    cut ||= items.length > options.items || letters > options.letters || performance.now() > stopAt;
    if (cut) break;
    if (child instanceof Text) wanted = visitText(child, outer) || wanted;
    else if (child instanceof Element && outer.depth < options.deepest) {
      wanted = visitElement(child, outer) || wanted;
    } else if (child instanceof Element) items[outer.index].deeper = true;
  }
  return wanted;
}
