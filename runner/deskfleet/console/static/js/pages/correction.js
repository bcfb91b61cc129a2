// The dialogs that correct a batch's rows: one task's cells, or a whole workbook.

import { ApiError, get, path, send, sendFile } from "../api.js";
import { button, buttonIf, note, withCodeSpans } from "../components.js";
import { h } from "../dom.js";
import { filePicker } from "../file-picker.js";
import { count } from "../format.js";
import { openDialog, toast } from "../notices.js";
import { problemList } from "../row-table.js";

/** With problems, the message only repeats the first of them. */
const alertOf = ({ message, problems }) =>
  h(
    "div",
    { role: "alert" },
    problemList(problems.length ? "Nothing was corrected." : message, problems),
  );

/** Closing the dialog does not take back what has been sent. */
const closeButton = (close, isBusy) => button(isBusy ? "Close" : "Cancel", close);

/**
 * A dialog that stays open, with all that was typed, until the server has taken the correction.
 * `view` is given {submit, close, isBusy, problems, alert}, and `submit` a function that sends it.
 */
function correctionDialog(view) {
  let error = null;
  let isBusy = false;

  async function submit(work) {
    if (isBusy) return;
    [error, isBusy] = [null, true];
    dialog.draw(current());
    try {
      const { corrected, tasks } = await work();
      dialog.close();
      const redone = tasks ? ` ${count(tasks, "task")} will run again.` : "";
      toast(`Corrected ${count(corrected, "task")}.${redone}`);
    } catch (thrown) {
      if (!(thrown instanceof ApiError)) throw thrown;
      error = thrown;
      if (!dialog.isOpen()) toast(error.message, "bad");
    }
    isBusy = false;
    dialog.draw(current());
    document.querySelector("dialog [role=alert]")?.scrollIntoView({ block: "nearest" });
    dispatchEvent(new Event("stale"));
  }

  const current = () =>
    view({
      submit,
      close: () => dialog.close(),
      isBusy,
      problems: error?.problems ?? [],
      alert: error && alertOf(error),
    });
  const dialog = openDialog(current(), "large");
}

/** `isAlone` is whether no other task is left to correct, so that running it at once is best. */
export async function correctTask(batch, { task, reason, message }, isAlone) {
  const { rows } = await get(path`/batches/${batch}/corrections/form`, { task });
  const edits = new Map(rows.map((row) => [row, new Map()])); // the cells that were typed in

  function sendEdits(redo) {
    const changed = [...edits].filter(([, cells]) => cells.size);
    if (!changed.length)
      throw new ApiError({ code: "input", cause: "Change a cell first, or cancel." });
    const corrected = changed.map(([{ line, number }, cells]) => ({
      task,
      line,
      number,
      cells: Object.fromEntries(cells),
    }));
    return send(path`/batches/${batch}/corrections`, { rows: corrected, redo });
  }

  function field(row, problems, { column, text, format }) {
    const props = {
      "aria-invalid": String(problems.some((p) => p.line === row.line && p.column === column)),
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      oninput: ({ target }) => edits.get(row).set(column, target.value),
    };
    const control = /[\r\n]/.test(text) // an input would drop the line breaks
      ? h("textarea", { ...props, rows: 3, defaultValue: text })
      : h("input", { ...props, value: text });
    const hint = format && h("span.muted.small", null, ` like ${format}`);
    return h("label.field", null, h("span", null, column, hint), control);
  }

  correctionDialog(({ submit, close, isBusy, problems, alert }) => {
    const save = (redo) => submit(() => sendEdits(redo));
    function onsubmit(event) {
      event.preventDefault();
      save(isAlone);
    }
    return h(
      "form.stack",
      { onsubmit },
      h("h2", { id: "question" }, `Correct ${task}`),
      note("bad", message ? ["The site said: ", message] : withCodeSpans(reason ?? "Not done.")),
      rows.map((row) =>
        h(
          "fieldset.cells",
          null,
          row.line && h("legend", null, `Line ${row.line}`),
          row.cells.map((cell) => field(row, problems, cell)),
        ),
      ),
      alert,
      !isAlone && h("p.muted", null, "To correct more rows first, save each and then redo them."),
      h(
        "div.row.end",
        null,
        closeButton(close, isBusy),
        buttonIf(!isBusy, isAlone ? "Save only" : "Save and redo", () => save(!isAlone)),
        h(
          "button.primary",
          { "aria-disabled": String(isBusy) },
          isAlone ? "Save and redo" : "Save only",
        ),
      ),
    );
  });
}

export function correctByFile(batch, resultsUrl) {
  let file = null;
  correctionDialog(({ submit, close, isBusy, alert }) => {
    function onfile(chosen) {
      file = chosen;
      submit(() => sendFile(path`/batches/${batch}/corrections/file`, chosen));
    }
    return h(
      "div.stack",
      null,
      h("h2", { id: "question" }, "Upload corrections"),
      h(
        "p",
        null,
        h("a", { href: resultsUrl, download: "" }, "Download the results"),
        ", correct the rows that did not go through, and choose that file here. ",
        "The corrected rows run again at once. Rows that are done are not entered again.",
      ),
      filePicker("Choose the corrected file", "or drop it here", onfile),
      h("p.muted", { role: "status" }, isBusy && `Reading ${file.name}…`),
      alert,
      h("div.row.end", null, closeButton(close, isBusy)),
    );
  });
}
