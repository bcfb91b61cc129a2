import { session, signOut } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { attempt } from "./notices.js";
import { button } from "./parts.js";

const SECTIONS = { batch: "batches", run: "batches", drive: "live" };

export const brand = () =>
  h(
    "span.brand",
    null,
    h("img", { src: "/static/icon.svg", alt: "" }),
    h("span", null, "deskfleet"),
  );

export function bar(page, running, waiting) {
  const link = (name, label, figure, tone) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": (SECTIONS[page] ?? page) === name && "page" },
      label,
      figure > 0 && [" ", h("span.badge", { class: tone }, number(figure))],
    );
  return h(
    "div.bar",
    null,
    brand(),
    h(
      "nav",
      { "aria-label": "Sections" },
      link("batches", "Batches"),
      link("live", "Live", running, "busy"),
      link("inbox", "Inbox", waiting, "warn"),
    ),
    h("span.muted.wide", null, `${session.user.name} · may ${session.user.role}`),
    button("Sign out", () => attempt(signOut), { class: "quiet" }),
  );
}
