// Like requests for approval on one page, so that one answer serves those that are ticked.
//
// A refresh only appends requests, unticked, or marks one as closed where it stands.

import { get, hasRole, path, send } from "../api.js";
import { button, emptyState, heading } from "../components.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { confirmWithReason, runAction } from "../notices.js";
import { approvalOutcome, describeOutcome, timeLeft } from "./approval.js";
import { requestFacts } from "./approval-facts.js";

const MAX_TICKED = 200;
const ONE_TIME_FIELD = /csrf|xsrf|token|nonce|viewstate|eventvalidation/i;

/** Without its number in the list, or that of its line. */
const fieldOf = ({ name }) => name.replace(/^\d+\. /, "").replace(/\d+/g, "");
const kindOf = ({ batch, action, rule, details = [] }) =>
  JSON.stringify([batch, action, rule, [...new Set(details.map(fieldOf))]]);

export const likeRequests = (approval, all) =>
  approval.action === "takeover" ? [] : all.filter((each) => kindOf(each) === kindOf(approval));

/**
 * Whether a write has its row's values as most of the others have theirs: each field from the same
 * column, or else with the same value. At least one must come from the row.
 */
function isLikeMost(approval, all) {
  const agree = (one, other) =>
    one.columns.length || other.columns.length
      ? one.columns.some((column) => other.columns.includes(column))
      : one.value === other.value || ONE_TIME_FIELD.test(one.name);
  const fields = ({ details }) => details.filter(({ columns }) => columns);
  const isUsual = (one) =>
    all.filter((each) =>
      fields(each).some((other) => fieldOf(other) === fieldOf(one) && agree(one, other)),
    ).length >
    all.length / 2;
  return (
    approval.action === "write" &&
    fields(approval).some(({ columns }) => columns.length) &&
    fields(approval).every(isUsual)
  );
}

export function approvalsPage({ query, redraw }) {
  const entries = new Map(); // by id: {approval, ticked, seen}
  let example = null;
  let loads = 0;

  const isOpen = ({ approval }) => approval.state === "pending";
  const mayTick = (entry) =>
    isOpen(entry) && (entry.approval.action === "write" || !entry.approval.screen || entry.seen);
  const ticked = () => [...entries.values()].filter((entry) => entry.ticked && isOpen(entry));

  async function load() {
    const thisLoad = ++loads;
    const { approvals } = await get("/approvals");
    example ??= approvals.find(({ id }) => id === query.get("like"));
    const gone = [...entries.values()].filter(
      (entry) => isOpen(entry) && !approvals.some(({ id }) => id === entry.approval.id),
    );
    const lists = await Promise.all(
      gone.map(({ approval }) => get(path`/runs/${approval.run}/approvals`)),
    );
    if (thisLoad !== loads) return; // it may be from before an answer
    lists.flatMap((list) => list.approvals).forEach(update);
    for (const approval of example ? likeRequests(example, approvals) : [])
      if (!entries.has(approval.id)) entries.set(approval.id, { approval });
  }

  function update(now) {
    const entry = entries.get(now.id);
    if (entry) entry.approval = { ...entry.approval, ...now };
  }

  function tickUsual() {
    const all = [...entries.values()];
    const approvals = all.map(({ approval }) => approval);
    for (const entry of all.filter(isOpen).slice(0, MAX_TICKED))
      entry.ticked = isLikeMost(entry.approval, approvals);
    redraw();
  }

  async function answer(verb) {
    const approvals = ticked().map(({ approval }) => approval.id);
    if (!approvals.length) return null;
    const reason = await confirmWithReason({
      title: `${verb} ${count(approvals.length, "request")}?`,
      consequence: "Only those that you ticked are answered.",
      verb,
    });
    if (reason === null) return null;
    const body = { approvals, answer: verb.toLowerCase(), reason: reason || undefined };
    const { decided } = await send("/approvals/answers", body);
    loads++;
    decided.forEach(update);
    const late = approvals.length - decided.length;
    const rest = late ? ` ${number(late)} no longer waited, and each says why.` : "";
    return `${verb === "Deny" ? "Denied" : "Approved"} ${count(decided.length, "request")}.${rest}`;
  }

  function item(entry, now) {
    const { approval } = entry;
    const tick = (event) => {
      entry.ticked = event.target.checked;
      redraw();
    };
    const seen = () => {
      entry.seen = true;
      redraw();
    };
    const isTicked = Boolean(entry.ticked && isOpen(entry));
    return h(
      "article.card.request",
      { key: approval.id, "aria-label": approval.task },
      h(
        "header.cap.row.apart",
        null,
        h(
          "label.row",
          null,
          h("input", {
            type: "checkbox",
            checked: isTicked,
            disabled: !mayTick(entry),
            onchange: tick,
          }),
          h("span.name", null, approval.task),
        ),
        h(
          "span.badge",
          { class: isOpen(entry) ? "warn" : "plain" },
          isOpen(entry)
            ? timeLeft(approval, now)
            : approval.by
              ? describeOutcome(approval)
              : approvalOutcome(approval),
        ),
      ),
      h(
        "div.evidence",
        null,
        approval.action !== "write" &&
          approval.screen &&
          h(
            "a.screen",
            { href: approval.screen, target: "_blank", title: "Open at full size" },
            h("img", { src: approval.screen, alt: "The screen, marked", onload: seen }),
          ),
        requestFacts(approval, { brief: true }),
      ),
    );
  }

  const answerButton = (verb, style) =>
    button(`${verb} ${number(ticked().length)}`, () => runAction(() => answer(verb)), {
      class: style,
      "aria-disabled": String(!ticked().length),
    });

  const view = ({ now }) => [
    heading({ title: "Like requests", above: h("a", { href: "#/inbox" }, "Inbox") }),
    example && hasRole("approve")
      ? [
          [...entries.values()].map((entry) => item(entry, now)),
          h(
            "div.card.answers",
            null,
            example.action === "write" && button("Tick those that match their rows", tickUsual),
            answerButton("Deny", "danger"),
            answerButton("Approve", "primary"),
          ),
        ]
      : emptyState("Nothing to answer here", "Choose a request in the inbox."),
  ];

  return { title: "Like requests", load, view };
}
