"""The scripts that fill a field. They run in the agent's world, with the element as `this`.

A value is assigned and not typed, so it cannot follow the focus into another element. Assigned
from this world, it also gets past the setter by which React tells its own changes from a user's.
"""

from deskfleet_guest.agent.browser._timers import AS_INPUT

_FIELD = """
    const field = this.localName == "label" && this.control || this;
    const tidy = text => text.replace(/\\s+/g, " ").trim();
    const type = field.localName == "input" ? field.type : "";
    const kind =
        ["checkbox", "radio"].includes(type) ? "toggle"
        : ["button", "submit", "reset", "image", "hidden"].includes(type) ? null
        : type == "file" ? "file"
        : type || field.localName == "textarea" ? "text"
        : field.localName == "select" ? "list"
        : /^(menuitem)?(checkbox|radio)$|^switch$/.test(field.role) ? "toggle"
        : field.isContentEditable ? "editor" : null;
    const offered = () => [...field.options].filter(
        option => getComputedStyle(option).display != "none");
    const optionFor = value => {
        const label = tidy(String(value));
        return offered().find(option => tidy(option.label) == label)
            ?? offered().find(option => option.value === String(value))
            ?? offered().find(option => tidy(option.label).toLowerCase() == label.toLowerCase());
    };
    const read = () => ({
        toggle: () => type ? field.checked : field.ariaChecked == "true",
        list: () => [...field.selectedOptions].map(option => tidy(option.label)).join(", "),
        editor: () => tidy(field.innerText),
        text: () => field.value,
    })[kind]();
    const isFocused = node => node.getRootNode().activeElement == node;
    let host = field;
    while (kind == "editor" && host.parentElement?.isContentEditable) host = host.parentElement;
"""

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
        wanted = tidy(option.label);
    }} else if (typeof value != "string") {{
        return refuse("needs text");
    }} else if (kind == "editor") {{
        wanted = tidy(value);
    }} else if (type) {{
        if (value.includes("\\n")) return refuse("one line");
        const trial = document.createElement("input");  // so that a bad value clears nothing
        for (const name of ["type", "min", "max", "step", "multiple", "value"])
            if (field.hasAttribute(name)) trial.setAttribute(name, field.getAttribute(name));
        trial.value = value;
        wanted = trial.value;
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
    return {{kind, wanted, password: type == "password"}};
}}"""

FOCUS = f"""function () {{ {_FIELD}
    if (kind == "list" && field.matches(":open")) field.blur();
    host.focus({{preventScroll: true}});
    if (kind == "editor" && isFocused(host)) getSelection().selectAllChildren(field);
}}"""

SET = f"""function (value, wanted) {{ {_FIELD}
    const options = {{bubbles: true, composed: true}};
    const edit = {{...options, inputType: value ? "insertText" : "deleteContentBackward",
        data: value || null}};
    const mayEdit = () =>
        field.dispatchEvent(new InputEvent("beforeinput", {{...edit, cancelable: true}}));
    const announce = input => {{
        field.dispatchEvent(input);
        field.dispatchEvent(new Event("change", {{bubbles: true}}));
    }};
    const hasCaret = () => isFocused(host) && [getSelection().anchorNode, getSelection().focusNode]
        .every(node => field.getRootNode() != document || field.contains(node));
    if (kind == "editor" && !hasCaret()) return null;
    const set = {{
        toggle: () => read() == wanted || field.click(),
        list: () => {{
            field.selectedIndex = optionFor(value).index;
            announce(new Event("input", options));
        }},
        editor: () => mayEdit() && hasCaret()
            && document.execCommand(value ? "insertText" : "delete", false, value),
        text: () => {{
            if (!mayEdit()) return;
            field.value = wanted;
            announce(new InputEvent("input", edit));
        }},
    }}[kind];
    addEventListener("{AS_INPUT}", set, {{once: true}});
    dispatchEvent(new Event("{AS_INPUT}"));
    return {{kept: read(), focused: isFocused(host)}};
}}"""

READ = f"""function () {{ {_FIELD}
    return field.isConnected ? {{kept: read(), focused: isFocused(host)}} : null;
}}"""
