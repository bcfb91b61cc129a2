// One write that may or may not have happened, and the ways to settle it.

import { may, path, send } from "../api.js";
import { h, unsteered } from "../dom.js";
import { date, sentence, words } from "../format.js";
import { confirmWithReason, toast } from "../notices.js";
import { button, exact, prose, terms } from "../parts.js";
import { cardHead } from "./approval.js";

const SETTLED = { confirmed: "Confirmed", freed: "Freed" };
const NEXT = {
  unknown: ({ known }) => `${sentence(known)}. It will not be sent again until it is settled.`,
  confirmed: () => "It happened, and will never be sent again.",
  freed: () => "It did not happen. Run the manifest again to make it.",
};

const keyOf = ({ key }) =>
  Object.entries(key ?? {}).map(([name, value]) => [
    name,
    exact(unsteered(JSON.stringify(value).slice(1, -1))),
  ]);

/** A write's state is that of its last attempt, and says nothing of an earlier one. */
export function writeOutcome({ write, latest }) {
  if (latest.attempt !== write.attempt) return "Sent again since";
  return latest.in_flight ? "Being sent" : SETTLED[latest.state];
}

function knownOf({ write, latest }) {
  if (latest.attempt !== write.attempt)
    return (
      `Attempt ${write.attempt} was settled elsewhere, as the history shows. Since then ` +
      `${latest.run} has made attempt ${latest.attempt}, which is ${latest.state}.`
    );
  return latest.in_flight ? "It is on its way to the target now." : NEXT[latest.state](latest);
}

export function writeCard({ entry, closed, locked, answer }) {
  const { write } = entry; // which keeps the key that the ledger forgets once it is settled
  const offer = (label, work) =>
    button(label, () => locked || answer(() => work().then((latest) => latest && { latest })), {
      "aria-disabled": String(locked),
    });
  const history = entry.latest.history.map(({ at, event, by, why }) =>
    h("li", null, words(event), why && `: ${why}`, h("span.muted", null, ` · ${by}, ${date(at)}`)),
  );
  return [
    cardHead(
      entry.title,
      write,
      h("span.badge", { class: closed ? "plain" : "warn" }, closed || "unknown"),
    ),
    terms("terms padded", [
      ["what is known", prose(knownOf(entry))],
      ["write", write.name],
      write.attempt > 1 && ["attempt", `${write.attempt}, by ${write.run}`],
      ["target", write.origin],
      ...keyOf(write),
      write.scope !== "shared" && ["scope", write.scope],
      ["history", h("ol.lines", null, history)],
    ]),
    may("operate")
      ? h(
          "div.answers",
          null,
          write.has_receipt && offer("Look for its receipt", () => look(write)),
          offer("It did not happen", () => settle(write, false)),
          offer("It happened", () => settle(write, true)),
        )
      : h("p.muted.foot", null, "Settling a write needs a token that may operate."),
  ];
}

async function look({ id }) {
  const { write, receipt } = await send(path`/writes/${id}/look`);
  if (receipt)
    toast(`Receipt: ${words(receipt.answer)}${receipt.detail ? ` (${receipt.detail})` : ""}.`);
  return write;
}

async function settle(write, committed) {
  const { id, name, task, attempt, run } = write;
  const reason = await confirmWithReason({
    title: `Record that ${name} ${committed ? "happened" : "did not happen"}?`,
    facts: terms("terms narrow", [
      task && ["task", task],
      run && ["attempt", `${attempt}, by ${run}`],
      ...keyOf(write),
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
