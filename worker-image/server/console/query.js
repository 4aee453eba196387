// The page of one query, and what the list shows of it too.

import * as api from "./api.js";
import { bytes, count, html, numbers, quiet, table, texts, time } from "./dom.js";
import { graph, stageName } from "./graph.js";
import { notify, refresh } from "./live.js";
import { session } from "./session.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {(duration: api.Duration) => number} */
export const milliseconds = ({ secs, nanos }) => secs * 1000 + nanos / 1e6;

/** @type {(query: api.Query) => string} */
export const started = (query) => new Date(milliseconds(query.started_at)).toLocaleString("sv");

/** @type {(query: api.Query) => boolean} */
export const isUnfinished = (query) => ["queued", "running"].includes(query.state);

/** @type {(query: api.Query) => HTMLElement} */
export const state = (query) => html("span", { class: query.state }, query.stopped_early ? "stopped early" : query.state);

/** @type {(query: api.Query) => Content} */
export const cancelButton = (query) => {
  if (!isUnfinished(query)) return "";
  const button = html("button", { id: `cancel-${query.id}` }, "Cancel");
  button.onclick = () => api.cancel(query.id).then(refresh, notify);
  return button;
};

/** @type {(stages: api.Stage[]) => HTMLElement} */
const tasks = (stages) => {
  const rows = stages.flatMap((stage) =>
    stage.tasks
      .toSorted((a, b) => a.number - b.number)
      .map(({ worker, work }) => [
        stageName(stages, stage),
        stage.operators.join(" › "),
        worker,
        ...(work
          ? [count(work.rows), ...[work.bytes, work.scanned_bytes, work.spilled_bytes].map(bytes), time(work.compute_ms)]
          : ["", "", "", "", ""]),
      ]),
  );
  const columns = [...texts("Stage", "Operators", "Worker"), ...numbers("Rows", "Bytes", "Scanned", "Spilled", "Busy")];
  return table("Tasks", columns, rows);
};

/** @type {(stages: api.Stage[], workers: api.Worker[]) => string} */
const hanging = (stages, workers) => {
  const used = new Set(stages.flatMap((stage) => stage.tasks.map((task) => task.worker)));
  const names = workers.filter(({ name, load }) => !load && used.has(name)).map(({ name }) => name);
  return names.length ? `This query is waiting for ${names.join(" and ")}, from which no answer comes.` : "";
};

/** @type {(id: string) => Promise<[api.Details, api.Worker[]]>} */
export const load = async (id) => {
  const details = await api.details(id);
  return [details, isUnfinished(details.query) ? await api.workers() : []];
};

/** @type {(details: api.Details, workers: api.Worker[], edit: (sql: string) => void) => Content[]} */
export const draw = ({ query, request_id, session: entries, stages: unordered, hides_counts }, workers, edit) => {
  const plans = unordered.map((stage) => stage.plan);
  const stages = unordered.toSorted((a, b) => plans.indexOf(a.plan) - plans.indexOf(b.plan) || a.number - b.number);
  /** @type {[string, Content | null | undefined][]} */
  const facts = [
    ["State", state(query)],
    ["User", query.user],
    ["Started", started(query)],
    ["Time", time(milliseconds(query.elapsed))],
    ["Rows", `${query.stopped_early ? "the first " : ""}${count(query.rows)}`],
    // Programs read the server's text, so it always has the plural.
    ["Placement", query.placement?.replace(/\b1 (stage|worker)s\b/g, "1 $1")],
    ["Attempts", query.lost_workers.length ? `${query.lost_workers.length + 1}, after losing ${query.lost_workers.join(" and ")}` : null],
    ["Coordinator", query.coordinator],
    ["Request id", request_id],
  ];
  const known = facts.flatMap(([name, value], at) =>
    value ? html("div", { id: `fact-${at}` }, html("dt", {}, name), html("dd", {}, value)) : [],
  );
  const open = html("button", { id: "edit" }, "Open in the editor");
  // The history cuts long SQL short, and half a statement may mean something else.
  open.toggleAttribute("hidden", query.sql.endsWith("…"));
  open.onclick = () => edit(query.sql);
  const blank = hides_counts ? "There are no figures, because they would reveal rows that a row filter hides from you." : "";
  const none = quiet(query.state === "queued" ? "It is waiting for its turn." : "No task has started.");
  return [
    html("h1", {}, "Query ", quiet(query.id), " ", open, " ", cancelButton(query)),
    html("dl", {}, ...known),
    html("p", { class: "error" }, query.error ?? hanging(stages, workers)),
    html("pre", { tabindex: 0, id: "text" }, query.sql),
    html("h2", {}, "Stages"),
    html("p", { class: "quiet" }, blank),
    ...(stages.length ? [graph(stages), html("h2", { id: "tasks-heading" }, "Tasks"), tasks(stages)] : [none]),
    html("h2", {}, "Session"),
    session(entries),
  ];
};
