// What an approver checks: each value of a request, beside the row that it should come from.

import { definitionList, escapedText } from "../components.js";
import { h } from "../dom.js";
import { fieldName } from "../like-requests.js";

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

/** The columns that have a value, each with its lines unless all of the rows have it. */
function origin({ value, cells }, rows) {
  if (!cells || !value) return null;
  if (!cells.length) return h("span.badge.warn", null, "in no column");
  const place = (column) => {
    const own = cells.filter((cell) => cell.column === column).map(({ row }) => rows[row].line);
    if (own.length === rows.length || !own[0]) return column;
    return `${column}, ${own.length > 1 ? "lines" : "line"} ${own.join(", ")}`;
  };
  const columns = [...new Set(cells.map(({ column }) => column))];
  return h("span.badge.good", null, columns.map(place).join(" or "));
}

/** `brief` is for a list of like requests, and `unusual` names the details to point at. */
export function requestFacts({ details = [], rule, rows = [], prompt }, { brief, unusual } = {}) {
  const pair = (detail) => [
    fieldName(detail),
    [
      PLAIN_TEXT_DETAILS.test(detail.name) ? detail.visible : escapedText(detail.visible),
      " ",
      origin(detail, rows),
      unusual?.includes(detail.name) && [" ", h("span.badge.bad", null, "check this")],
    ],
  ];
  const isField = ({ name }) => name !== fieldName({ name });
  const fields = details.filter(isField);
  return h(
    "div.stack.padded",
    null,
    definitionList("terms", [
      ...details.filter((detail) => !isField(detail)).map(pair),
      rows.length > 0 && [rows.length > 1 ? "rows" : "row", rowList(rows)],
    ]),
    fields.length > 0 &&
      h("section", { "aria-label": "Its fields" }, definitionList("fields", fields.map(pair))),
    !brief &&
      definitionList("terms", [
        prompt && ["prompt", h("span.quoted.prompt", { tabindex: 0 }, prompt)],
        ["asked by", rule.replace(/^rule \d+$/, "$& of the task's policy")],
      ]),
  );
}
