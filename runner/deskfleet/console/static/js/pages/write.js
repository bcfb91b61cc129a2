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

export function writeCard({ entry, closed, locked, answer }) {
  const write = entry.settled ?? entry.write;
  const adopt = (found) => {
    if (!SETTLED[found?.state]) return undefined;
    entry.settled = { ...found, key: write.key }; // which the ledger forgets once it is settled
    return SETTLED[found.state];
  };
  const offer = (label, work) =>
    button(label, () => locked || answer(() => work().then(adopt)), {
      "aria-disabled": String(locked),
    });
  const history = write.history.map(({ at, event, by, why }) =>
    h("li", null, words(event), why && `: ${why}`, h("span.muted", null, ` · ${by}, ${date(at)}`)),
  );
  return [
    cardHead(
      entry.title,
      write,
      h("span.badge", { class: closed ? "plain" : "warn" }, closed || "unknown"),
    ),
    terms("terms padded", [
      [
        "what is known",
        closed && !entry.settled ? "It was settled elsewhere." : prose(NEXT[write.state](write)),
      ],
      ["write", write.name],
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
  const { id, name, task } = write;
  const reason = await confirmWithReason({
    title: `Record that ${name} ${committed ? "happened" : "did not happen"}?`,
    facts: terms("terms narrow", [task && ["task", task], ...keyOf(write)]),
    consequence: committed
      ? "It will never be sent again."
      : "The next run may send it again. If the target commits the first one late, it gets both.",
    verb: "Record",
    required: true,
  });
  return reason === null ? null : send(path`/writes/${id}/settle`, { committed, reason });
}
