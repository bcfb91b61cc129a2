// One request for approval, with everything that its answer depends on.

import { may, path, send } from "../api.js";
import { takeOver } from "../controls.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { button, exact, kbd, note, terms } from "../parts.js";

const URGENT_SECONDS = 60;
const PROSE = /^(action|effect|note|reason|warning|window|page|declined earlier)$/;

export const timeLeft = (approval, now) => `${duration(approval.expires - now)} left`;

export const cardHead = (title, { run, task }, status) =>
  h(
    "header.cap.row.apart",
    null,
    h("div", null, h("h2", null, title), run && h("a.small", { href: path`#/run/${run}` }, task)),
    status,
  );

export function approvalCard(state) {
  const { entry, closed, now } = state;
  const { approval } = entry;
  const urgency = approval.expires - now < URGENT_SECONDS ? "bad" : "warn";
  return [
    cardHead(
      entry.title,
      approval,
      h(
        "span.badge",
        { class: closed ? "plain" : urgency, role: "timer" },
        closed || timeLeft(approval, now),
      ),
    ),
    h(
      "div.evidence",
      null,
      approval.screen && screen(state),
      terms("terms padded", [
        ...approval.details.map(({ name, visible }) => [
          name,
          PROSE.test(name) ? visible : exact(visible),
        ]),
        ["asked by", approval.rule.replace(/^rule \d+$/, "$& of the task's policy")],
      ]),
    ),
    may("approve")
      ? answers(state)
      : h("p.muted.foot", null, "Your token can neither answer a request nor see its unmasked screen."),
  ];
}

function screen({ entry, closed, redraw }) {
  const loaded = (how) => () => {
    entry.seen = how;
    redraw();
  };
  if (entry.seen === "failed") return note("warn", "The screen could not be loaded.");
  if (closed && !entry.seen) return null;
  const { screen: src } = entry.approval;
  return h(
    "a.screen",
    { href: src, target: "_blank", title: "Open at full size" },
    h("img", {
      src,
      alt: "The screen, with the action's target marked",
      onload: loaded("shown"),
      onerror: loaded("failed"),
    }),
  );
}

function answers({ entry, locked, answer }) {
  const { id, run, action, screen: hasScreen } = entry.approval;
  const unseen = locked || Boolean(hasScreen && !entry.seen);
  const decide = (verb, outcome, body) =>
    answer(() => send(path`/approvals/${id}/${verb}`, body).then(() => outcome));
  const wantsPerson = action === "takeover";

  function deny(event) {
    event.preventDefault();
    if (locked) return;
    event.target.querySelector("button").focus();
    decide("deny", "Denied", { reason: event.target.elements.reason.value.trim() || undefined });
  }

  return h(
    "form.answers",
    { onsubmit: deny },
    h("input", {
      id: "reason",
      "aria-label": "Reason for denying",
      placeholder: "Reason for denying (optional)",
      maxlength: 500,
      autocomplete: "off",
      onkeydown: (event) => event.key === "Escape" && event.target.closest("article").focus(),
    }),
    h("button.danger", { "aria-disabled": String(locked) }, "Deny ", kbd("D")),
    button(
      [wantsPerson ? "Go on without me " : "Approve ", kbd("A")],
      () => unseen || decide("approve", "Approved"),
      { id: "approve", class: wantsPerson ? null : "primary", "aria-disabled": String(unseen) },
    ),
    wantsPerson &&
      may("operate") &&
      button("Take over", () => locked || answer(() => takeOver(run)), {
        class: "primary",
        "aria-disabled": String(locked),
      }),
  );
}
