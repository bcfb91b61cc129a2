// What an approver checks: each value of a request, beside the row that it should come from.

import { definitionList, escapedText } from "../components.js";
import { h } from "../dom.js";

const PLAIN_TEXT_DETAILS = /^(action|effect|note|reason|warning|window|page|declined earlier)$/;

/** `rows` is [{line, cells: [[column, text]]}]. */
export const rowList = (rows) =>
  h(
    "ul.row-cells",
    { "aria-label": rows.length > 1 ? "Its rows" : "Its row" },
    rows.map(({ line, cells }) =>
      h(
        "li",
        null,
        line && h("span.muted", null, `line ${line}`),
        cells.map(([name, text]) => h("span", null, h("span.muted", null, name), " ", text)),
      ),
    ),
  );

function origin({ value, columns }) {
  if (!columns || !value) return null;
  return columns.length
    ? h("span.badge.good", null, columns.join(" or "))
    : h("span.badge.warn", null, "in no column");
}

export const requestFacts = ({ details = [], rule, rows = [], prompt }, { brief } = {}) =>
  definitionList("terms padded", [
    ...details.map((detail) => [
      detail.name,
      [
        PLAIN_TEXT_DETAILS.test(detail.name) ? detail.visible : escapedText(detail.visible),
        " ",
        origin(detail),
      ],
    ]),
    rows.length > 0 && [rows.length > 1 ? "rows" : "row", rowList(rows)],
    !brief && prompt && ["prompt", h("span.quoted.prompt", { tabindex: 0 }, prompt)],
    !brief && ["asked by", rule.replace(/^rule \d+$/, "$& of the task's policy")],
  ]);
