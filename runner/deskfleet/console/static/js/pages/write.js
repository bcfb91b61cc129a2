// One write that may or may not have happened, and the ways to settle it.

import { may, path, send } from "../api.js";
import { h, unsteered } from "../dom.js";
import { date, sentence, words } from "../format.js";
import { confirmWithReason, toast } from "../notices.js";
import { button, exact, terms } from "../parts.js";
import { cardHead } from "./approval.js";

const SETTLED = { confirmed: "Confirmed", freed: "Freed" };

export function writeCard({ entry, closed, locked, answer }) {
  const { write } = entry;
  const offer = (label, work) =>
    button(label, () => locked || answer(work), { "aria-disabled": String(locked) });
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
      ["what is known", `${sentence(write.known)}. It will not be sent again until it is settled.`],
      ["write", write.name],
      ["target", write.origin],
      ...Object.entries(write.key ?? {}).map(([name, value]) => [
        name,
        exact(unsteered(JSON.stringify(value).slice(1, -1))),
      ]),
      ["scope", write.scope],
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
  return SETTLED[write.state];
}

async function settle({ id, name }, committed) {
  const reason = await confirmWithReason({
    title: `Record that ${name} ${committed ? "happened" : "did not happen"}?`,
    consequence: committed
      ? "It will never be sent again."
      : "The next run may send it again. If the target commits the first one late, it gets both.",
    verb: "Record",
    required: true,
  });
  if (reason !== null)
    return SETTLED[(await send(path`/writes/${id}/settle`, { committed, reason })).state];
}
