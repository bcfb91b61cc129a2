// Compares requests for approval: which ask for the same thing, and which values are unusual.

const ONE_TIME_FIELD = /csrf|xsrf|token|nonce|viewstate|eventvalidation/i;

/** A detail's name without its number in the list. */
export const fieldName = ({ name }) => name.replace(/^\d+\. /, "");
/** The same for the fields of every line, such as `price-1` and `price-2`. */
const fieldKind = (detail) => fieldName(detail).replace(/\d+/g, "");
const sentFields = ({ details = [] }) => details.filter(({ cells }) => cells);
const bare = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** Its `request` is the write's name, then its address, which may hold a value of the row. */
const requestKind = ({ batch, action, rule, details = [] }) =>
  JSON.stringify([
    batch,
    action,
    rule,
    details.find(({ name }) => name === "request")?.value.split(" (")[0],
    [...new Set(details.map(fieldKind))],
  ]);

export function likeRequests(approval, all) {
  const kind = requestKind(approval);
  return approval.action === "takeover" ? [] : all.filter((each) => requestKind(each) === kind);
}

/** The columns that give a field: in all of the task's rows, or line by line in their order. */
function sources(field, approval) {
  const { rows } = approval;
  const lines = sentFields(approval).filter((each) => fieldKind(each) === fieldKind(field));
  const line = lines.slice(rows.length).some(({ value }) => value) ? -1 : lines.indexOf(field);
  const found = new Map();
  for (const { column, row } of field.cells) {
    if (lines.length >= rows.length && row === line)
      found.set(JSON.stringify(["line", fieldKind(field), column]), column);
    const isInAll = field.cells.filter((each) => each.column === column).length === rows.length;
    if (isInAll) found.set(JSON.stringify(["all", fieldName(field), column]), column);
  }
  return found;
}

/** A form's spare lines are sent empty. */
const isSpareLine = (field, approval) =>
  !field.value &&
  sentFields(approval)
    .filter((each) => fieldKind(each) === fieldKind(field))
    .indexOf(field) >= approval.rows.length;

const constant = (field) => JSON.stringify(["value", fieldKind(field), field.value]);

/**
 * For each of these like writes, by id, the names of the fields that a person has to look at. A
 * field must come from the column of its own name, or else from the one that it comes from in most
 * of the writes. If there is none, it must have the same value as in most.
 */
export function unusualFields(writes) {
  const votes = new Map();
  const kinds = new Map(); // by source: the kind of field that has it
  for (const write of writes) {
    const own = new Set();
    for (const field of sentFields(write)) {
      own.add(constant(field));
      for (const source of sources(field, write).keys()) {
        own.add(source);
        kinds.set(source, fieldKind(field));
      }
    }
    for (const each of own) votes.set(each, (votes.get(each) ?? 0) + 1);
  }
  const isCommon = (key) => votes.get(key) > Math.max(1, writes.length / 2);
  const fromRows = new Set([...kinds].filter(([key]) => isCommon(key)).map(([, kind]) => kind));

  function isUsual(field, write) {
    if (isSpareLine(field, write)) return true;
    const found = sources(field, write);
    const names = [fieldName(field), fieldKind(field)].map(bare);
    const named = write.rows[0]?.cells.find(([column]) => names.includes(bare(column)));
    if (named) return [...found.values()].includes(named[0]);
    if (fromRows.has(fieldKind(field))) return [...found.keys()].some(isCommon);
    return ONE_TIME_FIELD.test(field.name) || isCommon(constant(field));
  }

  const unusual = (write) => sentFields(write).filter((field) => !isUsual(field, write));
  return new Map(writes.map((write) => [write.id, unusual(write).map(({ name }) => name)]));
}

/** Whether any of its values comes from its rows, so that there is something to compare. */
export const usesItsRows = (approval) =>
  sentFields(approval).some(({ value, cells }) => value && cells.length);

/** By field, each value of these requests that is in no column, and how many have it. */
export function valuesInNoColumn(approvals) {
  const fields = new Map();
  for (const field of approvals.flatMap(sentFields)) {
    if (field.cells.length || !field.value) continue;
    const values = fields.get(fieldName(field)) ?? new Map();
    fields.set(fieldName(field), values.set(field.visible, (values.get(field.visible) ?? 0) + 1));
  }
  return fields;
}
