// The inbox's card for a write whose outcome is unknown, with the ways to settle it.

import { hasRole, path, send } from "../api.js";
import { button, definitionList, escapedText, withCodeSpans } from "../components.js";
import { escapeInvisible, h } from "../dom.js";
import { capitalize, date, words } from "../format.js";
import { confirmWithReason, toast } from "../notices.js";
import { cardHeader } from "./approval.js";

const SETTLED = { confirmed: "Confirmed", freed: "Freed" };
const EXPLANATIONS = {
  unknown: ({ known }) => `${capitalize(known)}. It will not be sent again until it is settled.`,
  confirmed: () => "It happened, and will never be sent again.",
  freed: () => "It did not happen. Redo its row to make it.",
};

const keyRows = ({ key }) =>
  Object.entries(key ?? {}).map(([name, value]) => [
    name,
    escapedText(escapeInvisible(JSON.stringify(value).slice(1, -1))),
  ]);

/** A write's state is that of its last attempt, and says nothing of an earlier one. */
export function writeOutcome({ write, latest }) {
  if (latest.attempt !== write.attempt) return "Sent again since";
  return latest.in_flight ? "Being sent" : SETTLED[latest.state];
}

function explain({ write, latest }) {
  if (latest.attempt !== write.attempt)
    return (
      `Attempt ${write.attempt} was settled elsewhere, as the history shows. Since then ` +
      `${latest.run} has made attempt ${latest.attempt}, which is ${latest.state}.`
    );
  return latest.in_flight
    ? "It is on its way to the target now."
    : EXPLANATIONS[latest.state](latest);
}

export function writeCard({ entry, closed, locked, answer }) {
  const { write } = entry; // which keeps the key that the ledger forgets once it is settled
  const actionButton = (label, work) =>
    button(label, () => locked || answer(() => work().then((latest) => latest && { latest })), {
      "aria-disabled": String(locked),
    });
  const history = entry.latest.history.map(({ at, event, by, why }) =>
    h("li", null, words(event), why && `: ${why}`, h("span.muted", null, ` · ${by}, ${date(at)}`)),
  );
  return [
    cardHeader(
      entry.title,
      write,
      h("span.badge", { class: closed ? "plain" : "warn" }, closed || "unknown"),
    ),
    definitionList("terms padded", [
      ["what is known", withCodeSpans(explain(entry))],
      ["write", write.name],
      write.attempt > 1 && ["attempt", `${write.attempt}, by ${write.run}`],
      ["target", write.origin],
      ...keyRows(write),
      write.scope !== "shared" && ["scope", write.scope],
      ["history", h("ol.lines", null, history)],
    ]),
    hasRole("operate")
      ? h(
          "div.answers",
          null,
          write.has_receipt && actionButton("Look for its receipt", () => checkReceipt(write)),
          actionButton("It did not happen", () => settle(write, false)),
          actionButton("It happened", () => settle(write, true)),
        )
      : h("p.muted.foot", null, "Settling a write needs a token that may operate."),
  ];
}

async function checkReceipt({ id }) {
  const { write, receipt } = await send(path`/writes/${id}/look`);
  if (receipt)
    toast(`Receipt: ${words(receipt.answer)}${receipt.detail ? ` (${receipt.detail})` : ""}.`);
  return write;
}

async function settle(write, committed) {
  const { id, name, task, attempt, run } = write;
  const reason = await confirmWithReason({
    title: `Record that ${name} ${committed ? "happened" : "did not happen"}?`,
    facts: definitionList("terms narrow", [
      task && ["task", task],
      run && ["attempt", `${attempt}, by ${run}`],
      ...keyRows(write),
    ]),
    consequence: committed
      ? "It will never be sent again."
      : "The next run may send it again. If the target commits the first one late, it gets both.",
    verb: "Record",
    required: true,
  });
  if (reason === null) return null;
  return send(path`/writes/${id}/settle`, { committed, reason, attempt });
}
