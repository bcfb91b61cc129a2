// What the console says outside the page. None of it moves anything on the page.

import { ApiError } from "./api.js";
import { h, patch } from "./dom.js";
import { button, note, prose } from "./parts.js";

const TOAST_MS = 6000;
const show = (id, view) => patch(document.getElementById(id), view);
let fading;

export const speak = (text) => show("spoken", text);
export const showConnection = (text) => show("connection", text && note("warn", text));

/** Bad news stays until it is dismissed. */
export function toast(text, kind = "plain") {
  const clear = () => show("toast", null);
  clearTimeout(fading);
  show("toast", note(kind, h("span", null, prose(text)), kind === "bad" && button("Dismiss", clear)));
  if (kind !== "bad") fading = setTimeout(clear, TOAST_MS);
}

/** Does what a person asked for, and tells them what `work` returns or why it failed. */
export async function attempt(work) {
  try {
    const news = await work();
    if (news) toast(news);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const doubt =
      error.code === "unreachable" ? " Check whether it happened before you try again." : "";
    toast(error.message + doubt, "bad");
  }
  dispatchEvent(new Event("stale"));
}

/** Resolves to the reason that was given, or to null if the person backs out. */
export function confirmWithReason({ title, facts, consequence, verb, required, destroys }) {
  const dialog = document.querySelector("dialog");
  patch(dialog, null);
  patch(
    dialog,
    h(
      "form.stack",
      { method: "dialog" },
      h("h2", { id: "question" }, title),
      facts,
      h("p.muted", null, consequence),
      h(
        "label.field",
        null,
        required ? "How do you know?" : "Reason (optional)",
        h("input", { name: "reason", required, maxlength: 500, autocomplete: "off" }),
      ),
      h(
        "div.row.end",
        null,
        button("Cancel", () => dialog.close()),
        h("button.primary", { value: "yes", class: destroys ? "danger" : null }, verb),
      ),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () =>
      resolve(dialog.returnValue ? dialog.querySelector("input").value.trim() : null);
  });
}
