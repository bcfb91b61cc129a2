"""What an element is called by those who see it, which need not be its accessible name."""

from deskfleet_guest.agent.browser._node import Node
from deskfleet_guest.agent.browser._pipe import Json

_CAPTIONS = """function () {
    const element = this.element ?? this;  // a ::before or ::after stands for its element
    if (element.nodeType != 1 || ["HTML", "BODY"].includes(element.tagName)) return ["", ""];
    const FIELDS = `input, select, textarea, [contenteditable], [role=textbox], [role=searchbox],
        [role=combobox], [role=listbox], [role=slider], [role=spinbutton]`;
    const CONTROLS = `${FIELDS}, a[href], button, [role=button], [role=link], [onclick]`;
    const hasWords = text => /[\\p{L}\\p{N}]/u.test(text ?? "");
    const pointing = node => node && getComputedStyle(node).cursor == "pointer";
    const textOf = node => {
        if (node.matches("input"))
            return /^(submit|reset|button)$/.test(node.type) ? node.value : "";
        if (node.matches(FIELDS)) return "";
        if (!node.querySelector("select")) return node.innerText ?? node.textContent;
        return [...node.childNodes].map(n => n.nodeType == 1 ? textOf(n) : n.data).join(" ");
    };
    const unseenOf = node => [node, ...node.querySelectorAll("[aria-label], [alt], [title], title")]
        .map(n => n.ariaLabel || n.getAttribute("alt") || n.getAttribute("title")
            || (n.localName == "title" && n.textContent)).find(Boolean);
    let around = element.closest("label");
    for (let node = element; pointing(node); node = node.parentElement) around = node;
    const own = [...element.childNodes].filter(n => n.nodeType == 3).map(n => n.data).join(" ");
    const text = ["submit", "image"].includes(element.type)  // one that is hidden still submits
        ? element.ariaLabel || element.textContent || element.alt || element.value
        : around ? around.innerText || around.title : own;
    const isOne = node => node && !node.querySelector(CONTROLS);
    const meant = WHOLE && (element.matches(`${CONTROLS}, [role], summary`) || isOne(element))
        && !element.matches("[role=dialog], [role=group], [role=row]")
        ? element : around ?? [element.closest("[onclick]")].find(isOne);
    if (!meant) return [text ?? "", own];
    const labels = [...meant.ariaLabelledByElements ?? [], ...meant.labels ?? []];
    const shown = [textOf(meant), labels.filter(n => n.checkVisibility()).map(textOf).join(" ")]
        .find(hasWords) ?? unseenOf(meant) ?? "";
    return [text ?? "", meant != element && shown == text && meant.ariaLabel || shown];
}"""


def captions(node: Node, *, whole: bool) -> tuple[str, str]:
    """A name for what has none, such as a button made from a `div`; and what it is seen as."""
    text, shown = node.call(_CAPTIONS.replace("WHOLE", "true" if whole else "false"))
    return str(text), str(shown)


def says_it_all(control: Json, node: Node) -> bool:
    """Its name is its one piece of text, or its label, so the page need not be asked for more."""
    name = control.get("name", {})
    source: Json = next((each for each in name.get("sources", ()) if "value" in each), {})
    if not any(character.isalnum() for character in name.get("value", "")):
        return False
    if source.get("type") == "contents":
        return control["holdsText"] and node.facts.get("childNodeCount") == 1
    is_labelled = source.get("nativeSource", "").startswith("label")
    return bool(is_labelled) and control["role"]["value"] != "button"
