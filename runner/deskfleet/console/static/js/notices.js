// Toasts, screen-reader announcements and the confirmation dialog. None shifts the page's layout.

import { ApiError } from "./api.js";
import { button, note, withCodeSpans } from "./components.js";
import { h, patch } from "./dom.js";

const TOAST_MS = 6000;
const show = (id, view) => patch(document.getElementById(id), view);
let toastTimer;
let shown; // the handle of the dialog that was opened last

export const announce = (text) => show("announcements", text);
export const showConnection = (text) => show("connection", text && note("warn", text));

/** Shows a message briefly. An error stays until it is dismissed. */
export function toast(text, kind = "plain") {
  const clear = () => show("toast", null);
  clearTimeout(toastTimer);
  show(
    "toast",
    note(kind, h("span", null, withCodeSpans(text)), kind === "bad" && button("Dismiss", clear)),
  );
  if (kind !== "bad") toastTimer = setTimeout(clear, TOAST_MS);
}

/** Runs a user's action, shows the message that it returns or its error, and refreshes. */
export async function runAction(work) {
  try {
    const message = await work();
    if (message) toast(message);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const warning =
      error.code === "unreachable" ? " Check whether it happened before you try again." : "";
    toast(error.message + warning, "bad");
  }
  dispatchEvent(new Event("stale"));
}

/**
 * Opens the dialog, which no refresh touches. Returns {draw, close, isOpen}, and `closed`, a promise
 * of its form if that was submitted, and otherwise of null.
 */
export function openDialog(view, size = "") {
  const dialog = document.querySelector("dialog");
  const isOurs = () => dialog.open && shown === handle;
  const handle = {
    draw: (next) => isOurs() && patch(dialog, next),
    close: () => isOurs() && dialog.close(),
    isOpen: isOurs,
    closed: new Promise((resolve) => {
      dialog.onclose = () => {
        if (dialog.open) return;
        resolve(dialog.returnValue ? dialog.querySelector("form") : null);
        patch(dialog, null);
      };
    }),
  };
  shown = handle;
  patch(dialog, null);
  patch(dialog, view);
  dialog.className = size;
  dialog.returnValue = "";
  dialog.showModal();
  return handle;
}

/** Asks a question. Resolves to the dialog's form, or to null if the user cancels. */
export function ask({ title, facts, consequence, fields, verb, destroys, size }) {
  const { close, closed } = openDialog(
    h(
      "form.stack",
      { method: "dialog" },
      h("h2", { id: "question" }, title),
      facts,
      h("p.muted", null, consequence),
      fields,
      h(
        "div.row.end",
        null,
        button("Cancel", () => close()),
        h("button.primary", { value: "yes", class: destroys ? "danger" : null }, verb),
      ),
    ),
    size,
  );
  return closed;
}

export const reasonField = (required) =>
  h(
    "label.field",
    null,
    required ? "How do you know?" : "Reason (optional)",
    h("input", { name: "reason", required, maxlength: 500, autocomplete: "off" }),
  );

/** Asks for confirmation. Resolves to the reason given, or to null if the user cancels. */
export async function confirmWithReason({ required, ...question }) {
  const form = await ask({ ...question, fields: reasonField(required) });
  return form && form.elements.reason.value.trim();
}
