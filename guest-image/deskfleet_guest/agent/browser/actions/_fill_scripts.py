"""The JavaScript of a fill. It runs in the agent's isolated world, with the element as `this`.

A value is assigned and not typed, so it cannot follow the focus into another element. Assigned from
this world, it also gets past the setter by which React tells its own changes from a user's. Only
for a mask does each character get key events. Their `isTrusted` is false, so they submit no form.
"""

from deskfleet_guest.agent.browser.tabs import INPUT_EVENT

_FIELD = """
    const named = this.localName == "label" && this.control || this;
    // A widget's hidden list or its caption stands for the widget, and that for its text box.
    const isPart = named.localName == "select"
        ? named.hidden || getComputedStyle(named).pointerEvents == "none"
        : named.role == "textbox" && !named.matches("input, :read-write");
    const whole = isPart && named.closest("[role=combobox], [role=listbox]") || named;
    const isOnFace = node => node == whole || node.checkVisibility({visibilityProperty: true})
        && (node.matches("input, textarea") || getComputedStyle(node).position != "absolute")
        && isOnFace(node.parentElement);
    const field = whole.role == "combobox"
        && [...whole.querySelectorAll(":is(input, textarea):read-write")].find(isOnFace) || whole;
    const tidy = text => text.replace(/\\s+/g, " ").trim();
    const type = field.localName == "input" ? field.type : "";
    const isCombobox = field.matches(`[role=combobox], [role=combobox] *, [aria-haspopup=listbox],
        [aria-autocomplete=list], [aria-autocomplete=both]`) && !field.list;
    const looksLikeDropdown = () => !field.matches("a[href]:not([href^='#'], [href^=javascript])")
        && !(field.form && field.type == "submit") && !field.closest("[role=menu], .dropdown-menu")
        && [field, field.parentElement, type && field.parentElement?.parentElement].some(node =>
            /(^|[\\s_-])(select|drop-?down|combo(box)?)($|[\\s_-])/i.test(
                node?.getAttribute?.("class")?.replace(/\\S*select-(none|all|text)/g, "") ?? ""));
    const opensList = () => isCombobox || field.matches(`[role=listbox], [aria-haspopup=true],
        [aria-haspopup=menu], [data-toggle=dropdown], [data-bs-toggle=dropdown]`)
        || looksLikeDropdown();
    const kind =
        ["checkbox", "radio"].includes(type) ? "toggle"
        : ["submit", "reset", "image", "hidden"].includes(type) ? null
        : type == "file" ? "file"
        : type && (type == "button" || field.readOnly) && opensList() ? "dropdown"
        : type == "button" ? null
        : type || field.localName == "textarea" ? "text"
        : field.localName == "select" ? "list"
        : /^(menuitem)?(checkbox|radio)$|^switch$/.test(field.role) ? "toggle"
        : field.isContentEditable ? "editor"
        : opensList() ? "dropdown" : null;
    const offered = () => [...field.options].filter(
        option => getComputedStyle(option).display != "none");
    const optionsFor = value => {
        const label = tidy(String(value)), isNumber = text => /^\\d+$/.test(text);
        // Among numbers, one that is absent must not be taken for another option's id.
        const byValue = option => option.value === String(value) && !(isNumber(label)
            && isNumber(tidy(option.label)) && Number(option.label) != Number(label));
        return [option => tidy(option.label) == label, byValue,
            option => tidy(option.label).toLowerCase() == label.toLowerCase(),
        ].map(test => offered().filter(test)).find(found => found.length) ?? [];
    };
    const optionFor = value => optionsFor(value).find(option => !option.matches(":disabled"))
        ?? optionsFor(value)[0];
    const read = () => ({
        toggle: () => type ? field.checked : field.ariaChecked == "true",
        list: () => [...field.selectedOptions].map(option => tidy(option.label)).join(", "),
        editor: () => tidy(field.innerText),
        text: () => field.value,
        dropdown: () => tidy(type ? field.value : field.innerText).slice(0, 500),
    })[kind]();
    const isFocused = node => node.getRootNode().activeElement == node;
    let host = field;
    while (kind == "editor" && host.parentElement?.isContentEditable) host = host.parentElement;
    const asInput = act => {
        addEventListener("INPUT_EVENT", act, {once: true});
        dispatchEvent(new Event("INPUT_EVENT"));
    };
""".replace("INPUT_EVENT", INPUT_EVENT)

_SURROUNDINGS = """
    const above = node => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
    const ancestry = node => node ? [node, ...ancestry(above(node))] : [];
    const boxOf = node => node.getBoundingClientRect();
    const isShown = node => node.checkVisibility({visibilityProperty: true});
    const floats = node => /absolute|fixed/.test(getComputedStyle(node).position);
    const fieldsIn = root => [...root.querySelectorAll(
        "input, textarea, select, [contenteditable], [aria-checked]")].filter(isShown);
    const labelOf = node => tidy(node.ariaLabel
        || [...node.labels ?? []].map(label => label.firstChild?.textContent).join(" "));
    const beside = box => [box.left + Math.min(20, box.width / 2), box.left + box.width / 2]
        .flatMap(x => [8, 20, 36].flatMap(gap => [[x, box.bottom + gap], [x, box.top - gap]]))
        .map(point => field.getRootNode().elementFromPoint?.(...point)).filter(Boolean);
    const suggestions = () => beside(boxOf(field))
        .filter(hit => !filling.beside.has(hit) && !hit.contains(field))
        .map(hit => ancestry(hit).findLast(node => !node.contains(field) && node.checkVisibility()
            && (floats(node) || node.matches("ul, ol, [role=listbox], [role=menu]")
                || getComputedStyle(node).cursor == "pointer")))
        .filter(list => list?.innerText?.trim() && !filling.beside.has(list));
    const remember = twin => globalThis.filling = {
        field,
        first: twin ? filling.field : field,
        box: boxOf(field),
        label: labelOf(field),
        ancestry: ancestry(field),
        wasShown: isShown(field),
        fields: new Set(fieldsIn(field.getRootNode())),
        beside: globalThis.filling?.field == field && isFocused(host) && kind != "dropdown"
            ? filling.beside : new Set(beside(boxOf(field))),
    };
    const blur = () => {
        if (!isFocused(host)) return;
        const popup = ancestry(host).slice(3).find(floats);  // which may close without the focus
        const temporary = popup && !popup.hasAttribute("tabindex");
        if (temporary) popup.tabIndex = -1;
        asInput(() => popup?.focus({preventScroll: true}));
        if (isFocused(host)) asInput(() => host.blur());
        if (temporary) popup.onblur = () => popup.removeAttribute("tabindex");
    };
"""
"""`filling` is what FOCUS recorded of the field's surroundings, in this world's global scope."""


def with_field(steps: str) -> str:
    """A function that calls one of the `steps` that this script defines, by its name."""
    return f"""function (name, ...args) {{ {_FIELD} {_SURROUNDINGS} {steps}
        return steps[name](...args);
    }}"""


TAKES_PLAIN_VALUE = f"""function () {{ {_FIELD}
    return ["date", "number", "range"].includes(type);
}}"""

OPTION = f"""function (value) {{ {_FIELD}
    const option = kind == "list" && optionFor(value);
    return option ? tidy(option.label).slice(0, 500) : null;
}}"""

PLAN = f"""function (value) {{ {_FIELD}
    const refuse = (problem, detail = "") => ({{problem, detail: String(detail)}});
    if (!kind || kind == "file") return refuse(kind ?? "no field");
    if (field.matches(":disabled")) return refuse("disabled");
    if ((kind == "text" && field.readOnly) || field.ariaReadOnly == "true")
        return refuse("read-only");
    let wanted = value;
    if (kind == "toggle") {{
        wanted = new Map([["true", true], ["false", false]]).get(String(value).toLowerCase());
        if (wanted === undefined) return refuse("needs truth");
        if (!wanted && read() && /radio/.test(type || field.role)) return refuse("radio");
    }} else if (kind == "list") {{
        const option = optionFor(value), labels = offered().slice(0, 30).map(o => tidy(o.label));
        if (!option) return refuse("no option", labels.map(l => JSON.stringify(l)).join(", "));
        if (option.matches(":disabled")) return refuse("option disabled");
        const twins = optionsFor(value).filter(twin => !twin.matches(":disabled"));
        if (twins.some(twin => twin.value != option.value))
            return refuse("twins", twins.slice(0, 30).map(twin => JSON.stringify(twin.value)
                + (twin.parentNode.label ? ` under ${{JSON.stringify(twin.parentNode.label)}}` : "")
            ).join(", "));
        wanted = tidy(option.label);
    }} else if (typeof value != "string") {{
        return refuse("needs text");
    }} else if (kind == "editor" || kind == "dropdown") {{
        wanted = tidy(value);
    }} else if (type) {{
        if (value.includes("\\n")) return refuse("one line");
        const probe = document.createElement("input");  // so that a bad value clears nothing
        for (const name of ["type", "min", "max", "step", "multiple", "value"])
            if (field.hasAttribute(name)) probe.setAttribute(name, field.getAttribute(name));
        probe.value = value;
        wanted = probe.value;
        const fits = type == "range" ? value.trim() && Number(value) == Number(wanted)
            : type == "color" ? wanted == value.toLowerCase() : wanted || !value;
        if (!fits && type == "range")
            return refuse("range", `${{field.min || 0}} to ${{field.max || 100}}`
                + ` in steps of ${{field.step || 1}}`);
        if (!fits) return refuse("format", type);
    }}
    if (kind == "text" && /^(|text|search|url|tel|email|password)$/.test(type)) {{
        if (field.maxLength >= 0 && wanted.length > field.maxLength)
            return refuse("too long", field.maxLength);
        if (wanted && wanted.length < field.minLength) return refuse("too short", field.minLength);
    }}
    const searches = Boolean(field.closest("search, [role=search]")
        || !isCombobox && (type == "search" || field.role == "searchbox"));
    return {{
        kind, wanted, before: read(), password: type == "password", combobox: isCombobox,
        typable: kind == "text"
            && (type ? /^(text|search|url|tel|email)$/.test(type) : isCombobox),
        searches: searches && field.role != "combobox",
    }};
}}"""

FOCUS = f"""function (twin) {{ {_FIELD} {_SURROUNDINGS}
    if (kind == "list" && field.matches(":open")) field.blur();
    remember(twin);
    asInput(() => host.focus({{preventScroll: true}}));
    if (kind == "editor" && isFocused(host)) getSelection().selectAllChildren(field);
}}"""

REMEMBER = f"function () {{ {_FIELD} {_SURROUNDINGS} remember(false) }}"

SUCCESSOR = f"""function () {{ {_FIELD} {_SURROUNDINGS}
    const stays = filling.wasShown ? isShown(field) : field.isConnected;
    const box = stays ? boxOf(field) : filling.box;
    const overlaps = node => (other => other.left < box.right && box.left < other.right
        && other.top < box.bottom && box.top < other.bottom)(boxOf(node));
    const container = filling.ancestry.slice(1).find(node => node.isConnected);
    const fresh = fieldsIn(filling.ancestry.map(node => node.getRootNode())
            .find(root => root.isConnected) ?? document)
        .filter(node => node != field && (node == filling.first || !filling.fields.has(node)));
    const over = fresh.find(node => isFocused(node) && overlaps(node));
    if (stays) return kind != "toggle" && kind != "dropdown" && over || this;
    const alike = fresh.filter(node => (kind != "toggle" || node.value == field.value)
        && (node.id && node.id == field.id || node.name && node.name == field.name
            || filling.label && labelOf(node) == filling.label));
    return alike.find(overlaps) ?? (alike.length == 1 ? alike[0] : null)
        ?? (filling.entered ? null : over)
        ?? fresh.find(node => overlaps(node) && filling.ancestry.slice(1, 3).includes(container)
            && container.contains(node) && kind != "toggle") ?? null;
}}"""
"""The field that a person now sees in this one's place. Usually it is the same field."""

IS_CONNECTED = "function () { return this.isConnected }"

TEXT_IN_PLACE = """function () {
    const {left, top, width, height} = filling.box;
    const hit = document.elementFromPoint(left + Math.min(20, width / 2), top + height / 2);
    const text = hit?.innerText?.trim() ?? "";
    return text.length > 200 ? "" : text;
}"""

CHANGE = f"""function () {{ {_FIELD}
    asInput(() => field.dispatchEvent(new Event("change", {{bubbles: true}})));
    return isFocused(host);
}}"""
"""Sent after the page has reacted to the text, since some fields treat it like a blur."""

BLUR = f"function () {{ {_FIELD} {_SURROUNDINGS} blur() }}"

REFOCUS = f"""function () {{ {_FIELD}
    asInput(() => host.focus({{preventScroll: true}}));
}}"""

BELONGS = f"""function (other) {{ {_FIELD} {_SURROUNDINGS}
    const own = [field, ...field.labels ?? [], ...field.ariaControlsElements ?? [],
        ...suggestions()];
    return ancestry(other).some(node => own.includes(node)
        || node.matches("[role=option], [role=listbox]"));
}}"""
"""Whether another element is the field, or one of its suggestions."""

SET = f"""function (value, wanted) {{ {_FIELD}
    const options = {{bubbles: true, composed: true}};
    const edit = {{...options, inputType: value ? "insertText" : "deleteContentBackward",
        data: value || null}};
    const mayEdit = () =>
        field.dispatchEvent(new InputEvent("beforeinput", {{...edit, cancelable: true}}));
    const hasCaret = () => isFocused(host) && [getSelection().anchorNode, getSelection().focusNode]
        .every(node => field.getRootNode() != document || field.contains(node));
    if (kind == "editor" && !hasCaret()) return null;
    const set = {{
        toggle: () => read() == wanted || field.click(),
        list: () => {{
            field.selectedIndex = optionFor(value).index;
            field.dispatchEvent(new Event("input", options));
            field.dispatchEvent(new Event("change", {{bubbles: true}}));
        }},
        editor: () => mayEdit() && hasCaret()
            && document.execCommand(value ? "insertText" : "delete", false, value),
        text: () => {{
            if (!mayEdit()) return;
            field.value = wanted;
            field.dispatchEvent(new InputEvent("input", edit));
        }},
    }}[kind];
    filling.entered = true;
    asInput(set);
    return read();
}}"""

TYPE = f"""async function (text) {{ {_FIELD}
    const options = {{bubbles: true, composed: true, cancelable: true}};
    const press = (key, keyCode, inputType, command) => asInput(() => {{
        const data = command == "delete" ? null : key, charCode = data?.codePointAt(0);
        const send = (name, more) =>
            field.dispatchEvent(new KeyboardEvent(name, {{...options, key, keyCode, ...more}}));
        if (send("keydown") && (!data || send("keypress", {{keyCode: charCode, charCode}}))
            && field.dispatchEvent(new InputEvent("beforeinput", {{...options, inputType, data}}))
            && isFocused(field)) document.execCommand(command, false, data);
        send("keyup");
    }});
    const pause = () => new Promise(done => setTimeout(done, 12));  // masks move the caret late
    if (!isFocused(field)) return null;
    field.select();
    press("Backspace", 8, "deleteContentBackward", "delete");
    let first;
    for (const character of text) {{
        await pause();
        if (!isFocused(field)) break;
        const keyCode = /[0-9a-z ]/i.test(character) ? character.toUpperCase().charCodeAt(0) : 0;
        press(character, keyCode, "insertText", "insertText");
        if (first === undefined) first = (await pause(), field.value);
    }}
    return [first ?? "", field.value];
}}"""
"""Returns the text after the first character, and at the end. It stops if the focus leaves."""

READ = f"""function () {{ {_FIELD} {_SURROUNDINGS}
    if (!kind || kind == "file") return null;
    const focused = isFocused(host), typed = kind == "editor" || kind == "text";
    const suggests = focused && typed && type != "password"
        && (field.closest("[role=combobox], [aria-autocomplete]")?.ariaExpanded == "true"
            || suggestions().length > 0);
    return {{kept: read(), focused, suggests, password: type == "password"}};
}}"""
