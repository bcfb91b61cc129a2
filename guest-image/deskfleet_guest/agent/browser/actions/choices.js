// The steps of a choice, for _choice.py: finding a field's list, reading its options, closing it,
// and reading what the field shows. It follows the definitions in _fill_scripts.py.

const OPTION = "[role=option], [role^=menuitem], [role=treeitem]";
const LIST = "[role=listbox], [role=menu], [role=tree]";
const UNUSABLE = `:disabled, [aria-disabled=true], [disabled], .disabled, [class*=-disabled],
  .dropdown-header, [class*=item-group], [class*=group-label], [class*=no-results]`;
const CREATES = /(^|[\s_-])(created?|add-?new|new-?(item|option|tag|entry))($|[\s_-])/i;
const MAX_OPTIONS = 5000;

const hasArea = node => (box => box.width > 1 && box.height > 1)(boxOf(node));
const isDrawn = node => isShown(node) && hasArea(node);
const nextFrame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
const textNodesIn = node =>
  [...(node.shadowRoot ?? node).childNodes]
    .flatMap(child => (child.localName == "slot" ? child.assignedNodes({ flatten: true }) : child))
    .flatMap(child => {
      if (child instanceof Text) return child.data.trim() ? [child] : [];
      const counts = child instanceof HTMLElement && !child.matches("style, script, select");
      return counts && (isShown(child) || getComputedStyle(child).display == "contents")
        ? textNodesIn(child)
        : [];
    });
const rectOf = text => {
  const range = new Range();
  range.selectNode(text);
  return range.getBoundingClientRect();
};
const hasWords = text => /[\p{L}\p{N}]/u.test(text);

/** Texts as a person reads them: those that touch on the screen are one, however marked up. */
function phrasesOf(texts) {
  const phrases = [];
  let last;
  for (const text of texts) {
    const box = rectOf(text);
    const touches = last && Math.abs(box.left - last.right) < 2 && box.top < last.bottom - 2;
    const space = / $/.test(text.previousSibling?.data ?? "") ? " " : "";
    if (touches) phrases[phrases.length - 1] += space + text.data;
    else phrases.push(text.data);
    last = box;
  }
  return phrases.map(tidy);
}
const ICON = "[aria-hidden=true], [role=img], [class*=material-icons], [class*=material-symbols]";
function partsOf(option) {
  const texts = textNodesIn(option);
  const worded = texts.filter(text => !option.contains(text.parentElement?.closest(ICON)));
  return phrasesOf(worded.length ? worded : texts);
}
const optionLabel = option => (partsOf(option).join(" ") || option.ariaLabel || "").slice(0, 500);

// The list

/** A list that ARIA ties to the field. Its element may be an unseen one inside the real list. */
function linkedList() {
  if (field.role == "listbox" && !field.ariaHasPopup) return field;
  const owners = [field, field.closest("[role=combobox]")].filter(Boolean);
  return owners
    .flatMap(owner => ["aria-controls", "aria-owns"].map(name => owner.getAttribute(name) ?? ""))
    .flatMap(ids => ids.split(/\s+/))
    .map(id => field.getRootNode().getElementById?.(id) ?? document.getElementById(id))
    .filter(list => list && isShown(list))
    .filter(list => list.matches(LIST) || list.querySelector(OPTION) || ancestry(list).some(floats))
    .filter(list => isCombobox || kind == "dropdown" || list.matches(LIST))
    .map(list => ancestry(list).slice(0, 3).find(hasArea))
    .find(list => list && !list.contains(field));
}

/** A row of a virtual list floats too, but inside a parent that is there to hold it. */
function isRowOfPage(node) {
  const parent = above(node),
    [inner, outer] = [node, parent].map(boxOf);
  const inside = inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
  const isOverlay = node.matches(LIST) || node.querySelector(LIST);
  return (
    !isOverlay &&
    (node.closest("[role=grid], table")?.contains(field) === false ||
      (inside && !parent.contains(field) && !floats(parent)))
  );
}

/** What floats beside the field, and either is new since the fill began or is plainly a list. */
function popupList() {
  const box = boxOf(field),
    root = field.getRootNode();
  const over = root.elementFromPoint?.(box.left + box.width / 2, box.top + box.height / 2);
  const starts = [...beside(box), over, root.activeElement].filter(Boolean);
  const isNew = node => ![...filling.beside].some(old => node.contains(old));
  const isList = node =>
    node.matches(LIST) ||
    /dropdown-(menu|list|content)|autocomplete|suggest|typeahead/i.test(node.className) ||
    (kind == "dropdown" && field.parentElement?.contains(node) && node.querySelector("* + *"));
  const popup = starts
    .flatMap(start =>
      ancestry(start)
        .filter(node => !node.contains(field))
        .reverse(),
    )
    .filter(node => floats(node) && isDrawn(node) && !field.contains(node) && !isRowOfPage(node))
    .find(
      node =>
        (isList(node) || (isNew(node) && !widget().contains(node))) && tidy(node.innerText ?? ""),
    );
  const inner =
    kind == "dropdown" &&
    [...field.querySelectorAll("*")].find(
      node => floats(node) && isDrawn(node) && boxOf(node).bottom > box.bottom + 8,
    );
  return popup ?? (inner || undefined);
}

const currentList = () => (filling.list = linkedList() ?? popupList());

/** The item that holds a text: by role, by tag, by the pointer's shape, or as one of a stack. */
function itemOf(text, list) {
  const path = ancestry(text.parentElement ?? text.parentNode.host);
  path.length = Math.max(0, path.indexOf(list));
  const hasPointer = node => getComputedStyle(node).cursor == "pointer";
  const isStacked = node =>
    [node.previousElementSibling, node.nextElementSibling].some(
      other =>
        other?.localName == node.localName &&
        tidy(other.innerText ?? "") &&
        Math.abs(boxOf(other).top - boxOf(node).top) >= boxOf(node).height / 2,
    );
  return (
    path.find(node => node.matches("li, tr, a, button, label")) ??
    (hasPointer(list) ? null : path.findLast(hasPointer)) ??
    path.findLast(node => /(^|[\s_-])(item|option)($|\s)/.test(node.className)) ??
    path.find(isStacked) ??
    path.at(-1) ??
    list
  );
}

function optionsIn(list) {
  if (!list) return [];
  const byRole = [...list.querySelectorAll(OPTION)].filter(isDrawn);
  const texts = () => textNodesIn(list).filter(text => rectOf(text).width > 1);
  const items = byRole.length ? byRole : texts().map(text => itemOf(text, list));
  return [...new Set(items)].filter(isDrawn).slice(0, MAX_OPTIONS);
}

/** Whether a click on it would do more than choose: create a record, submit, or leave the page. */
function doesMore(option) {
  const link = option.closest("a[href]") ?? option.querySelector("a[href]");
  const leaves = link && !/^(#|javascript:|$)/i.test(link.getAttribute("href"));
  return CREATES.test(`${option.getAttribute("class")} ${option.id}`) || (kind == "text" && leaves);
}

const scrollerOf = (list, options) =>
  ancestry(options.at(-1))
    .filter(node => !node.contains(field) || node == list)
    .find(
      node =>
        node.scrollHeight > node.clientHeight + 4 &&
        getComputedStyle(node).overflowY != "visible" &&
        node.clientHeight > 30,
    );

// What the field shows

/** The box that a person takes for the field. An input may be a small part of it. */
function widget() {
  if (kind == "dropdown" && field.localName != "input") return field;
  const isFramed = node =>
    (style => parseFloat(style.borderBottomWidth) > 0 || style.boxShadow != "none")(
      getComputedStyle(node),
    );
  const own = boxOf(field);
  const path = ancestry(field).slice(0, 6);
  const isApart = node =>
    node == document.body ||
    node.querySelector("label") ||
    fieldsIn(node).some(other => other != field && other.ariaHidden != "true" && hasArea(other));
  const near = path.slice(0, (path.findIndex(isApart) + 1 || path.length + 1) - 1);
  return (
    near.find(isFramed) ?? near.findLast(node => boxOf(node).height <= own.height + 24) ?? field
  );
}

/** The texts in the widget other than typed ones: its caption, or each of its tags. */
function captions() {
  if (field.role == "listbox")
    return [...field.querySelectorAll("[aria-selected=true], [aria-checked=true]")].map(
      optionLabel,
    );
  const box = boxOf(widget());
  const texts = textNodesIn(widget()).filter(text => {
    const at = rectOf(text),
      parent = text.parentElement;
    return (
      at.width > 1 &&
      at.top < box.bottom &&
      at.bottom > box.top &&
      parent?.checkVisibility({ opacityProperty: true }) &&
      boxOf(parent).width > 1 &&
      !widget().contains(parent.closest(`${LIST}, label, legend, [class*=placeholder i]`)) &&
      !(globalThis.filling?.list?.contains(parent) && !filling.list.contains(field))
    );
  });
  return phrasesOf(texts)
    .map(text => text.replace(/\s*[▾▼▿⌄×✕]+$/, ""))
    .filter(hasWords);
}

/** The labels chosen in the hidden `select` that a widget stands for. Null if it has none. */
function backingLabels() {
  const isConcealed = node =>
    node?.localName == "select" &&
    (node.hidden ||
      node.ariaHidden == "true" ||
      !isDrawn(node) ||
      getComputedStyle(node).opacity == 0);
  const select = ancestry(field)
    .slice(0, 7)
    .filter(node => !node.matches("body, form") && !node.querySelector("label"))
    .filter(node => boxOf(node).height < boxOf(field).height + 120)
    .flatMap(node => [
      node.previousElementSibling,
      ...(whole.contains(node) ? node.querySelectorAll("select") : []),
    ])
    .find(isConcealed);
  const chosen = select && [...select.selectedOptions].filter(option => option.value);
  return chosen ? chosen.map(option => tidy(option.label).slice(0, 500)) : null;
}

const typedText = () => (field.matches("input, textarea") ? tidy(field.value) : "");
const mouse = (target, ...types) =>
  asInput(() =>
    types.forEach(type =>
      target.dispatchEvent(
        new MouseEvent(type, { bubbles: true, cancelable: true, composed: true }),
      ),
    ),
  );

const steps = {
  isOpen: () => Boolean(currentList()),
  isPoppedUp: () =>
    field.ariaExpanded != "false" &&
    Boolean(currentList()) &&
    ancestry(filling.list).some(node => !node.contains(field) && floats(node)),
  isInvalid: () => field.ariaInvalid == "true",
  isLoading: () =>
    [widget(), currentList()].some(
      node =>
        node &&
        (node.ariaBusy == "true" ||
          [
            ...node.querySelectorAll(
              "[aria-busy=true], [role=progressbar], [class*=loading], [class*=spinner]",
            ),
          ].some(isDrawn)),
    ),
  options() {
    const list = currentList(),
      backing = backingLabels();
    // aria-selected may only mean highlighted, and a comma may be a part of a label.
    const isJoined = kind == "dropdown" && list?.ariaMultiSelectable == "true";
    const shown = captions().flatMap(text => [text, ...(isJoined ? text.split(", ") : [])]);
    filling.options = optionsIn(list);
    return filling.options.map(option => {
      const label = optionLabel(option);
      const selected = option.matches(
        "[aria-selected=true], [aria-checked=true], [class*=-selected]",
      );
      return {
        label,
        parts: partsOf(option)
          .slice(0, 4)
          .map(part => part.slice(0, 500)),
        disabled: list.contains(option.closest(UNUSABLE)) || Boolean(doesMore(option)),
        chosen: backing ? backing.includes(label) : selected && shown.includes(label),
      };
    });
  },
  option: at => filling.options[at].querySelector(":scope > a:only-child") ?? filling.options[at],
  labelOf: node => optionLabel(node),
  async reveal(at) {
    filling.options[at].scrollIntoView({ block: "nearest", behavior: "instant" });
    await nextFrame();
    await nextFrame();
  },

  /** Scrolls to the top, or on past what is drawn. Says "end" at the end, and "" if it cannot. */
  async scroll(fromTop) {
    const { list, options } = filling;
    const scroller = (isCombobox || kind == "dropdown") && list && scrollerOf(list, options);
    if (!scroller) return "";
    const before = scroller.scrollTop,
      labels = () =>
        optionsIn(list)
          .map(o => o.textContent)
          .join();
    const lowest = Math.max(...options.map(option => boxOf(option).top)),
      drawn = labels();
    const step = Math.max(lowest - boxOf(scroller).top, scroller.clientHeight / 2);
    asInput(() =>
      scroller.scrollTo({ top: fromTop && before ? 0 : before + step, behavior: "instant" }),
    );
    if (scroller.scrollTop == before) return "";
    const atEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 1;
    for (let frames = 0; frames < (atEnd ? 2 : 20) && labels() == drawn; frames++)
      await nextFrame();
    return atEnd ? "end" : "on";
  },

  /** Enters the text in the search box inside an open list, if it has one. */
  search(text) {
    const list = currentList();
    const popup = ancestry(list).findLast(node => !node.contains(field) && floats(node)) ?? list;
    const box = [...(popup?.querySelectorAll("input:read-write") ?? [])].find(
      input => input != field && /^(text|search)$/.test(input.type) && isDrawn(input),
    );
    if (!box) return false;
    asInput(() => {
      box.value = text;
      box.dispatchEvent(new InputEvent("input", { bubbles: true, composed: true, data: text }));
      box.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true, composed: true }));
    });
    return true;
  },

  leave() {
    if (kind == "text") asInput(() => field.dispatchEvent(new Event("change", { bubbles: true })));
    blur();
  },
  /** Only within the list, since elsewhere Escape may close a dialog around the field. */
  escape() {
    const focus = field.getRootNode().activeElement;
    const key = { key: "Escape", code: "Escape", keyCode: 27, bubbles: true, cancelable: true };
    if (filling.list.contains(focus))
      asInput(() => focus.dispatchEvent(new KeyboardEvent("keydown", key)));
  },
  clickOutside: () => mouse(document.body, "mousedown", "mouseup", "click"),
  toggle: () => void (kind == "dropdown" && mouse(field, "click")),

  /** What a fill would be given to set the field as it is now. Null if no fill can set it. */
  current() {
    const isFixed = (kind == "text" && field.readOnly) || field.ariaReadOnly == "true";
    if (!kind || kind == "file" || isFixed || field.matches(":disabled")) return null;
    const isSecret = type == "password" || /password/.test(field.autocomplete);
    if (isSecret || getComputedStyle(field).webkitTextSecurity != "none") return { value: null };
    if (kind == "toggle") return { value: read() };
    let shown = [kind == "editor" ? field.innerText.trim() : read()];
    if (kind == "list") shown = [...field.selectedOptions].map(option => tidy(option.label));
    else if (kind == "dropdown" || isCombobox)
      shown = typedText() ? [field.value] : (backingLabels() ?? captions());
    return { value: shown.length > 1 ? null : (shown[0] ?? "").toWellFormed() };
  },
  captions,
  backingLabels,
  text: typedText,
  shown: () => [typedText(), ...captions()].filter(Boolean).slice(0, 200),
};
