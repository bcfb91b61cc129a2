// The inbox's card for a request for approval, with everything that its answer depends on.

import { hasRole, path, send } from "../api.js";
import { button, kbd, note } from "../components.js";
import { runPauseNote, takeOver } from "../controls.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { requestFacts } from "./approval-facts.js";

const URGENT_SECONDS = 60;

const OUTCOMES = {
  approved: ["Approved, not run yet", ({ by }) => `Approved by ${by}. It has not run yet.`],
  used: ["Approved", ({ by }) => `Approved by ${by}, and let through.`],
  void: ["Not run", ({ by, why }) => `Approved by ${by}, but not run: ${why}.`],
  denied: ["Denied", ({ by, why }) => `Denied by ${by}${why ? `: ${why}` : "."}`],
  expired: ["Expired", () => "Nobody answered in time, so it was not run."],
  cancelled: ["Withdrawn", ({ why }) => `Withdrawn, and not run: ${why}.`],
};

export const approvalOutcome = ({ state }) => OUTCOMES[state]?.[0];
export const describeOutcome = (approval) => OUTCOMES[approval.state][1](approval);
export const timeLeft = (approval, now) => `${duration(approval.expires - now)} left`;

export const cardHeader = (title, { run, task }, status) =>
  h(
    "header.cap.row.apart",
    null,
    h("div", null, h("h2", null, title), run && h("a.small", { href: path`#/run/${run}` }, task)),
    status,
  );

export function approvalCard(state) {
  const { entry, closed, now } = state;
  const { approval } = entry;
  const hold = ["pending", "approved"].includes(approval.state) && state.hold;
  const urgency = approval.expires - now < URGENT_SECONDS ? "bad" : "warn";
  return [
    cardHeader(
      entry.title,
      approval,
      h(
        "div.row",
        null,
        hold && h("span.badge.warn", null, "run paused"),
        h(
          "span.badge",
          { class: closed ? "plain" : urgency, role: "timer" },
          closed || timeLeft(approval, now),
        ),
      ),
    ),
    h(
      "div.evidence",
      null,
      approval.screen && screen(state),
      requestFacts(approval),
    ),
    hasRole("approve")
      ? answerForm(state)
      : h(
          "p.muted.foot",
          null,
          "Your token can neither answer a request nor see its unmasked screen.",
        ),
    // These come last, so that they move no button.
    closed &&
      note(approval.state === "void" ? "warn" : "plain", describeOutcome(approval)),
    hold && runPauseNote(hold, " Nothing is sent until the run is unpaused."),
  ];
}

function screen({ entry, closed, redraw }) {
  const loaded = (outcome) => () => {
    entry.seen = outcome;
    redraw();
  };
  if (closed && entry.seen !== "shown") return null;
  if (entry.seen === "failed")
    return note(
      "warn",
      "The screen could not be loaded, so this cannot be approved. ",
      button("Load it again", loaded(false)),
    );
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

function answerForm({ entry, locked, answer }) {
  const { id, run, action, screen: hasScreen } = entry.approval;
  const cannotApprove = locked || Boolean(hasScreen && entry.seen !== "shown");
  const decide = (verb, body) =>
    answer(async () => {
      const decided = await send(path`/approvals/${id}/${verb}`, body);
      return { approval: { ...entry.approval, ...decided } };
    });
  const wantsPerson = action === "takeover";

  function deny(event) {
    event.preventDefault();
    if (locked) return;
    event.target.querySelector("button").focus();
    decide("deny", { reason: event.target.elements.reason.value.trim() || undefined });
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
      () => cannotApprove || decide("approve"),
      {
        id: "approve",
        class: wantsPerson ? null : "primary",
        "aria-disabled": String(cannotApprove),
      },
    ),
    wantsPerson &&
      hasRole("operate") &&
      button("Take over", () => locked || answer(() => takeOver(run)), {
        class: "primary",
        "aria-disabled": String(locked),
      }),
  );
}
