// The dialog that settles several of a batch's unknown writes with one answer.

import { ApiError, get, path, send } from "../api.js";
import { withCodeSpans } from "../components.js";
import { h } from "../dom.js";
import { capitalize, count } from "../format.js";
import { ask, reasonField } from "../notices.js";

const MAX_WRITES = 200;
const boxes = (form) => [...form.querySelectorAll("[name=write]")];

/** Makes the browser refuse the form until a box is ticked. At first, `required` does that. */
function requireOne(form) {
  const [first] = boxes(form);
  first.setCustomValidity(boxes(form).some((box) => box.checked) ? "" : "Tick at least one.");
  first.required = false;
}

function tickAll({ target }) {
  for (const box of boxes(target.form)) box.checked = target.checked;
}

const choice = (props, ...label) =>
  h("label.choice", null, h("input", props), h("span", null, label));

const writeChoice = ({ name, task, key, known }, index) =>
  choice(
    { type: "checkbox", name: "write", required: index === 0 },
    h("span.name", null, task),
    ` · ${name} · `,
    h("span.quoted", null, Object.entries(key ?? {}).map((pair) => pair.join(": ")).join(", ")),
    known && h("span.muted.small.block", null, withCodeSpans(capitalize(known))),
  );

/** The list is read once, so that only the attempts that the user saw can be settled. */
export async function settleWrites(batch) {
  const listing = await get(path`/batches/${batch}/writes`, { limit: MAX_WRITES });
  const writes = listing.writes.filter((write) => !write.in_flight);
  if (!writes.length) return "Nothing is left to settle.";
  const answer = (value, ...label) =>
    choice({ type: "radio", name: "committed", value, required: true }, label);
  const form = await ask({
    title: "Settle unknown writes",
    size: "large",
    consequence:
      "These were sent, and nothing shows whether the site saved them. Look each one up on " +
      "the site, and tick those that have the same answer.",
    fields: [
      h(
        "fieldset.stack.tight",
        { onchange: ({ target }) => requireOne(target.form) },
        h("legend", null, "Writes"),
        writes.length > 1 && choice({ type: "checkbox", onchange: tickAll }, `All ${writes.length}`),
        writes.map(writeChoice),
        listing.total > MAX_WRITES && h("p.muted", null, "More follow once these are settled."),
      ),
      h(
        "fieldset.stack.tight",
        null,
        h("legend", null, "What the site shows"),
        answer("yes", "They are there. They will never be sent again."),
        answer(
          "no",
          "They are not there. A redo sends them again, and if the site saves the first late, " +
            "it has both.",
        ),
      ),
      reasonField(true),
    ],
    verb: "Record",
  });
  if (!form) return null;
  const ticked = boxes(form).map((box) => box.checked);
  const { settled, refused } = await send(path`/batches/${batch}/writes/settle`, {
    writes: writes.filter((_, index) => ticked[index]).map(({ id, attempt }) => ({ id, attempt })),
    committed: form.elements.committed.value === "yes",
    reason: form.elements.reason.value.trim(),
  });
  const summary = `Settled ${count(settled.length, "write")}.`;
  if (!refused.length) return `${summary} Redo their rows to bring them up to date.`;
  const cause = `${summary} ${count(refused.length, "write")} could not be: ${refused[0].cause}`;
  throw new ApiError({ ...refused[0], code: "conflict", cause });
}
