// The navigation bar at the top of every page.

import { hasRole, session, signOut } from "./api.js";
import { button } from "./components.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { runAction } from "./notices.js";

const SECTIONS = {
  job: "jobs",
  batch: "batches",
  run: "batches",
  drive: "live",
  approvals: "inbox",
};

export const brand = () =>
  h(
    "span.brand",
    null,
    h("img", { src: "/static/icon.svg", alt: "" }),
    h("span", null, "deskfleet"),
  );

export function navBar(page, running, waiting) {
  const section = hasRole("view") ? (SECTIONS[page] ?? page) : "jobs";
  const link = (name, label, badgeCount, tone) =>
    h(
      "a",
      { href: `#/${name}`, "aria-current": section === name && "page" },
      label,
      badgeCount > 0 && [" ", h("span.badge", { class: tone }, number(badgeCount))],
    );
  return h(
    "div.bar",
    null,
    brand(),
    h(
      "nav",
      { "aria-label": "Sections" },
      hasRole("run") && link("jobs", "Jobs"),
      hasRole("view") && [
        link("batches", "Batches"),
        link("live", "Live", running, "busy"),
        link("inbox", "Inbox", waiting, "warn"),
      ],
    ),
    h("span.muted.wide.clipped", null, `${session.user.name} · may ${session.user.role}`),
    button("Sign out", () => runAction(signOut), { class: "quiet" }),
  );
}
