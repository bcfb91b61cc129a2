// One job: choose a file, see its rows and problems, try it, and start it. Its batches are below.

import { ApiError, get, hasRole, path, send, sendFile } from "../api.js";
import {
  badge,
  batchBadge,
  button,
  buttonIf,
  heading,
  note,
  pager,
  progressBar,
  table,
  withCodeSpans,
} from "../components.js";
import { h } from "../dom.js";
import { filePicker } from "../file-picker.js";
import { count, date, number } from "../format.js";
import { announce, ask, runAction } from "../notices.js";
import { outcomeTable } from "../row-outcomes.js";
import { groupByTask, problemList, rowTable } from "../row-table.js";

const PREVIEW_SIZE = 10;
const BATCHES_SHOWN = 20;
const MAX_BATCHES = 500;
const CHECK_STEP = "2. Check its rows";

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const batchLink = ({ id }, text) => h("a.name", { href: path`#/batch/${id}` }, text);
const step = (title, ...content) =>
  h("section.card.stack.padded", { "aria-label": title }, h("h2", null, title), content);

const BATCH_COLUMNS = [
  {
    name: "File",
    cell: (batch) => [
      batchLink(batch, batch.file ?? "Sent by a program"),
      batch.dry_run && [" ", badge("dry run")],
      h("p.muted.small", null, `${date(batch.created)} · ${batch.submitter}`),
    ],
  },
  {
    name: "Outcomes",
    class: "half",
    cell: (batch) => [
      progressBar(batch.counts),
      h(
        "p.small",
        null,
        `${number((batch.counts.verified ?? 0) + (batch.counts.unverified ?? 0))} of `,
        `${number(sum(Object.values(batch.counts)))} done `,
        batchBadge(batch),
      ),
    ],
  },
];

function wantedColumns({ columns, formats, group_by }) {
  const written = new Map(Object.entries(formats ?? {}));
  const item = (name) =>
    h("li", null, name, written.has(name) && h("span.muted", null, ` like ${written.get(name)}`));
  return [
    h("p", null, "It needs a row of headings, with these columns in any order:"),
    h("ul.chips", { "aria-label": "Columns" }, columns.map(item)),
    group_by?.length > 0 &&
      h("p.muted", null, `Rows with the same ${group_by.join(" and ")} are entered together.`),
  ];
}

const describeSize = ({ row_count, tasks }) =>
  count(row_count, "row") + (tasks === row_count ? "" : ` in ${count(tasks, "task")}`);

const ranBefore = ([last]) =>
  note(
    "warn",
    `This very file was already started by ${last.submitter} on ${date(last.created)}. `,
    batchLink(last, "See its results"),
  );

export function jobPage({ id, redraw }) {
  const route = `/jobs/${id}`; // `id` comes from the address, and is encoded already
  let job, batches;
  let limit = BATCHES_SHOWN;
  let chosen = null; // {file, upload, error, offset, dryRun: {id, batch, listing}, isBusy}

  async function load() {
    const dryRun = chosen?.dryRun;
    [job, { batches }] = await Promise.all([
      get(route),
      get(`${route}/batches`, { limit }),
    ]);
    if (!dryRun || dryRun.batch?.ended) return;
    const batch = await get(path`/batches/${dryRun.id}`); // first, so that its rows are no older
    Object.assign(dryRun, { listing: await get(path`/batches/${dryRun.id}/rows`), batch });
  }

  async function check(file) {
    const mine = (chosen = { file, offset: 0 });
    redraw();
    try {
      if (file.data.byteLength > job.max_bytes)
        mine.error = `It is larger than ${number(job.max_bytes >> 20)} MB. Split it into several.`;
      else mine.upload = await sendFile(`${route}/uploads`, file);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      mine.error = error.message;
    }
    announce(`${file.name} ${mine.upload?.id ? "is ready" : "has problems"}.`);
    redraw();
    document.querySelector(`[aria-label="${CHECK_STEP}"]`)?.scrollIntoView({ block: "nearest" });
  }

  /** Resolves to the new batch's id. An upload that has expired is only checked again. */
  async function startBatch(mine, options) {
    mine.isBusy = true;
    redraw();
    try {
      return (await send(route + path`/uploads/${mine.upload.id}/start`, options)).batch;
    } catch (error) {
      if (!["not_found", "conflict"].includes(error.code) || mine !== chosen) throw error;
      await check(mine.file);
      const cause = "Nothing was started, as the file had to be checked again.";
      throw new ApiError({ code: error.code, cause, cure: "Look at it, and start it once more." });
    } finally {
      mine.isBusy = false;
    }
  }

  async function tryIt(mine) {
    mine.dryRun = { id: await startBatch(mine, { dry_run: true }) };
  }

  async function start(mine) {
    const { upload } = mine;
    const again = upload.earlier.length > 0;
    const agreed = await ask({
      title: `Start ${upload.name}${again ? " again" : ""}?`,
      facts: again && ranBefore(upload.earlier),
      consequence:
        `This enters ${describeSize(upload)} for real, with the job ${job.name}. ` +
        "It goes on if you close this page.",
      verb: again ? "Start again" : "Start",
    });
    if (agreed) location.hash = path`#/batch/${await startBatch(mine, { again })}`;
  }

  function preview({ upload: { columns, rows, row_count }, offset }) {
    const groups = groupByTask(rows.map((row) => ({ ...row, texts: row.cells })));
    const shown = groups.slice(offset, offset + PREVIEW_SIZE);
    const lead = { name: "Task", cell: ({ task }) => h("span.name", null, task) };
    const turnTo = (to) => {
      chosen.offset = to;
      redraw();
    };
    const paging = { offset, shown: shown.length, total: groups.length, size: PREVIEW_SIZE };
    return h(
      "div.card",
      null,
      rowTable({ label: "Rows of the file", columns, groups: shown, lead }),
      groups.length > PREVIEW_SIZE && pager({ ...paging, noun: "task", turnTo }),
      rows.length < row_count &&
        h("p.muted.foot", null, `Only the first ${number(rows.length)} rows are shown here.`),
    );
  }

  function checkStep({ file, upload, error }) {
    if (error) return step(CHECK_STEP, problemList(`${file.name} cannot be used. ${error}`, []));
    if (!upload) return step(CHECK_STEP, h("p.muted", null, `Reading ${file.name}…`));
    const { problems, more_problems } = upload;
    const many = `${more_problems ? "more than " : ""}${count(problems.length, "problem")}`;
    const lead = `${file.name} has ${many}. Correct the file, save it, and choose it again.`;
    return step(
      CHECK_STEP,
      upload.id
        ? note("good", `${file.name} has ${describeSize(upload)}, and no problems.`)
        : problemList(lead, problems, more_problems),
      upload.rows.length > 0 && preview(chosen),
    );
  }

  function dryRunView({ batch, listing }) {
    if (!batch) return h("p.muted", null, "Starting the dry run…");
    const { not_done, words } = batch.completion;
    const state = batch.state === "paused" ? "Waiting, as the queue is paused." : "Trying…";
    const trying = note("plain", state);
    const summary = () =>
      not_done.length
        ? note("bad", "The dry run met trouble. Nothing was saved. ", withCodeSpans(words))
        : note("good", "The dry run is over. Nothing was saved.");
    return [
      h("div", { role: "status" }, batch.ended ? summary() : trying),
      h("div.card", null, outcomeTable({ label: "Rows of the dry run", listing, isDryRun: true })),
    ];
  }

  function startStep(mine) {
    const { upload, dryRun, isBusy } = mine;
    const isTrying = dryRun && !dryRun.batch?.ended;
    return step(
      "3. Start it",
      upload.earlier.length > 0 && ranBefore(upload.earlier),
      job.can_dry_run &&
        h("p.muted", null, "A dry run fills in the first few on the real site, and saves nothing."),
      h(
        "div.row",
        null,
        job.can_dry_run &&
          buttonIf(!isBusy && !isTrying, "Try a dry run", () => runAction(() => tryIt(mine))),
        buttonIf(!isBusy, `Start ${describeSize(upload)}`, () => runAction(() => start(mine)), {
          class: "primary",
        }),
        h("span.muted", { role: "status" }, isBusy && "Starting…"),
      ),
      dryRun && dryRunView(dryRun),
    );
  }

  function showOlder() {
    limit += BATCHES_SHOWN;
    dispatchEvent(new Event("stale"));
  }

  const view = () => [
    heading({
      above: h("a", { href: "#/jobs" }, "Jobs"),
      title: job.name,
      below: job.description,
    }),
    hasRole("run") &&
      step(
        "1. Choose today's file",
        wantedColumns(job),
        filePicker("Choose a file", "or drop it here: Excel, OpenDocument, CSV or JSON", check),
      ),
    chosen && checkStep(chosen),
    chosen?.upload?.id && startStep(chosen),
    batches.length > 0 &&
      h(
        "section.card",
        { "aria-label": "Batches of this job" },
        h("h2.cap", null, "Batches of this job"),
        table("Batches", BATCH_COLUMNS, batches),
        batches.length === limit &&
          limit < MAX_BATCHES &&
          h("div.foot", null, button("Show older batches", showOlder)),
      ),
  ];

  return { title: "Job", load, view, anchored: true };
}
