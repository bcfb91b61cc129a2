// Like requests for approval on one page, so that one answer serves those that are ticked.
//
// A refresh only appends requests, unticked, or marks one as closed where it stands.

import { get, hasRole, path, send } from "../api.js";
import {
  button,
  buttonIf,
  definitionList,
  emptyState,
  escapedText,
  heading,
  kbd,
  note,
} from "../components.js";
import { h } from "../dom.js";
import { count, number } from "../format.js";
import { likeRequests, unusualFields, usesItsRows, valuesInNoColumn } from "../like-requests.js";
import { announce, ask, confirmWithReason, runAction } from "../notices.js";
import { describeOutcome, timeLeft } from "./approval.js";
import { requestFacts } from "./approval-facts.js";

const MAX_TICKED = 200;
const MAX_VALUES_SHOWN = 2;

/** What the approval of these requests lets through that their rows do not vouch for. */
function otherValues(approvals) {
  const describe = (values) =>
    values.size > MAX_VALUES_SHOWN
      ? `${number(values.size)} different values`
      : [...values].map(([text, times]) => [escapedText(text), `in ${count(times, "request")}`]);
  const pairs = [...valuesInNoColumn(approvals)].map(([name, values]) => [name, describe(values)]);
  return (
    pairs.length > 0 && [
      h("p", null, "They also send these values, which are in no column:"),
      definitionList("terms narrow", pairs),
    ]
  );
}

/** Resolves to the body's `reason`, or to null if the user cancels. */
async function confirmAnswer(verb, approvals, doubtful) {
  const question = {
    title: `${verb} ${count(approvals.length, "request")}?`,
    consequence: "Only those that you ticked are answered.",
    verb,
  };
  if (verb === "Deny") return confirmWithReason(question);
  const warning = `${count(doubtful, "of them has", "of them have")} a value marked "check this".`;
  const facts = [doubtful > 0 && note("bad", warning), otherValues(approvals)];
  return (await ask({ ...question, facts })) && "";
}

export function approvalsPage({ query, redraw }) {
  const entries = new Map(); // by id: {approval, ticked, seen}
  let example = null;
  let unusual = new Map(); // by id; answered requests still count towards what is usual
  let loads = 0;

  const isOpen = ({ approval }) => approval.state === "pending";
  const mayTick = (entry) =>
    isOpen(entry) && (entry.approval.action === "write" || !entry.approval.screen || entry.seen);
  const isDoubtful = ({ id }) => unusual.get(id)?.length > 0;
  const ticked = () => [...entries.values()].filter((entry) => entry.ticked && isOpen(entry));

  async function load() {
    const thisLoad = ++loads;
    const { approvals } = await get("/approvals");
    example ??= approvals.find(({ id }) => id === query.get("like"));
    const gone = [...entries.values()].filter(
      ({ approval }) =>
        ["pending", "approved"].includes(approval.state) &&
        !approvals.some(({ id }) => id === approval.id),
    );
    const lists = await Promise.all(
      gone.map(({ approval }) => get(path`/runs/${approval.run}/approvals`)),
    );
    if (thisLoad !== loads) return; // it may be from before an answer
    lists.flatMap((list) => list.approvals).forEach(update);
    const like = example ? likeRequests(example, approvals) : [];
    const fresh = like.filter(({ id }) => !entries.has(id));
    for (const approval of fresh) entries.set(approval.id, { approval });
    if (fresh.length && example.action === "write")
      unusual = unusualFields([...entries.values()].map(({ approval }) => approval));
  }

  function update(now) {
    const entry = entries.get(now.id);
    if (entry) entry.approval = { ...entry.approval, ...now };
  }

  function tickUsual() {
    const open = [...entries.values()].filter(isOpen);
    const usual = open.filter(({ approval }) => usesItsRows(approval) && !isDoubtful(approval));
    const chosen = new Set(usual.slice(0, MAX_TICKED));
    for (const entry of open) entry.ticked = chosen.has(entry);
    announce(`Ticked ${number(chosen.size)} of ${number(open.length)}.`);
    redraw();
  }

  function clearClosed() {
    for (const entry of entries.values()) entry.isCleared = !isOpen(entry);
    redraw();
  }

  async function answer(verb) {
    const chosen = ticked().map(({ approval }) => approval);
    const reason = await confirmAnswer(verb, chosen, chosen.filter(isDoubtful).length);
    if (reason === null) return null;
    const approvals = chosen.map(({ id }) => id);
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
        isOpen(entry)
          ? h("span.badge.warn", null, timeLeft(approval, now))
          : h("span.muted.small", null, describeOutcome(approval)),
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
        requestFacts(approval, { brief: true, unusual: unusual.get(approval.id) }),
      ),
    );
  }

  function answerButton(verb, style) {
    const { length } = ticked();
    const onclick = () => runAction(() => answer(verb));
    const label = [`${verb} ${number(length)} `, kbd(verb[0])];
    return buttonIf(length > 0, label, onclick, { id: verb.toLowerCase(), class: style });
  }

  /** As in the inbox, A and D only move the focus. */
  function onkey({ key }) {
    const target = document.getElementById({ a: "approve", d: "deny" }[key.toLowerCase()]);
    target?.focus();
    return Boolean(target);
  }

  function view({ now }) {
    const above = h("a", { href: "#/inbox" }, "Inbox");
    if (!(example && hasRole("approve")))
      return [
        heading({ title: "Like requests", above }),
        emptyState("Nothing to answer here", "Choose a request in the inbox."),
      ];
    const shown = [...entries.values()].filter((entry) => !entry.isCleared);
    const open = shown.filter(isOpen);
    const doubtful = open.filter(({ approval }) => isDoubtful(approval)).length;
    return [
      heading({
        title: "Like requests",
        above,
        below: `${number(open.length)} waiting${doubtful ? `, ${number(doubtful)} to check` : ""}`,
        actions: buttonIf(open.length < shown.length, "Clear closed", clearClosed, {
          class: "quiet",
        }),
      }),
      h(
        "div.card.answers.together",
        null,
        example.action === "write" && button("Tick those that match their rows", tickUsual),
        answerButton("Deny", "danger"),
        answerButton("Approve", "primary"),
      ),
      shown.map((entry) => item(entry, now)),
    ];
  }

  return { title: "Like requests", load, view, onkey };
}
