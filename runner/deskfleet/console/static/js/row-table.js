// The table of a file's rows, with each task's rows together, and the list of a file's problems.

import { note, withCodeSpans } from "./components.js";
import { h } from "./dom.js";
import { capitalize } from "./format.js";

/** Gathers rows into [{task, rows}], in the order of each task's first row. */
export function groupByTask(rows) {
  const groups = new Map();
  for (const row of rows) {
    const key = row.task ?? `line ${row.line}`;
    if (!groups.has(key)) groups.set(key, { key, task: row.task, rows: [] });
    groups.get(key).rows.push(row);
  }
  return [...groups.values()];
}

/**
 * A row is {line, texts}, with a text for each column. `lead` is {name, cell(group)}, the column
 * that a group's rows share, and `below(group)` is what goes under them, if anything. On a narrow
 * screen the stylesheet stacks the cells, which would lose their roles if these were not given.
 */
export function rowTable({ label, columns, groups, lead, below }) {
  const hasLines = groups.some(({ rows }) => rows[0].line !== null);
  const names = [...(hasLines ? ["Line"] : []), ...columns];
  const cell = (text, index) =>
    h(
      "td",
      { role: "cell", "data-name": names[index], class: hasLines && !index ? "line" : null },
      h("span.quoted", null, text),
    );

  function body(group) {
    const shared = h(
      "th.lead",
      { role: "rowheader", scope: "rowgroup", rowspan: group.rows.length },
      lead.cell(group),
    );
    const rest = below?.(group);
    return h(
      "tbody",
      { key: group.key, role: "rowgroup", "aria-label": group.key },
      group.rows.map(({ line, texts }, index) =>
        h("tr", { role: "row" }, !index && shared, (hasLines ? [line, ...texts] : texts).map(cell)),
      ),
      rest &&
        h(
          "tr.below",
          { role: "row" },
          h("td", { role: "cell", colspan: names.length + 1 }, h("div.stack", null, rest)),
        ),
    );
  }

  const header = (name) => h("th", { scope: "col" }, name);
  return h(
    "div.sheet",
    { role: "group", tabindex: 0, "aria-label": `${label}, which scroll sideways` },
    h(
      "table",
      { role: "table", "aria-label": label },
      h("thead", null, h("tr", null, [lead.name, ...names].map(header))),
      groups.map(body),
    ),
  );
}

function problemItem({ line, column, cause, cure }) {
  const place = [line && `line ${line}`, column && `column ${column}`].filter(Boolean).join(", ");
  return h(
    "li",
    null,
    place && [h("strong", null, `${capitalize(place)}:`), " "],
    withCodeSpans(cause),
    cure && [" ", h("span.muted.block", null, withCodeSpans(cure))],
  );
}

/** `more` is whether the server left some out. */
export const problemList = (lead, problems, more = false) =>
  note(
    "bad",
    h(
      "div.stack.tight",
      null,
      h("p.name", null, withCodeSpans(lead)),
      problems.length > 0 && h("ul.lines", { "aria-label": "Problems" }, problems.map(problemItem)),
      more && h("p.muted", null, "These are only the first ones."),
    ),
  );
