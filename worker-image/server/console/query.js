// The page of one query, and what the list shows of it too.

import * as api from "./api.js";
import { bytes, count, html, quiet, time } from "./dom.js";
import { graph } from "./graph.js";
import { notify, refresh } from "./live.js";
import { operators } from "./operators.js";
import { session } from "./session.js";
import { timeline } from "./timeline.js";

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

/** @type {(query: api.Query) => Content} */
export const scanBar = (query) => {
  const value = isUnfinished(query) ? query.progress?.scanPercent : undefined;
  return value === undefined ? "" : html("progress", { value, max: 100, "aria-label": "Scanned", title: `${value}% scanned` });
};

/** @type {(stalls: api.Stall[]) => string} */
const hanging = (stalls) => {
  const names = new Set(stalls.filter((stall) => stall.ended_ms === null).map((stall) => stall.worker));
  return names.size ? `This query is waiting for ${[...names].join(" and ")}, from which no answer comes.` : "";
};

/** @type {(stalls: api.Stall[]) => string} */
const silences = (stalls) =>
  stalls.flatMap(({ worker, started_ms, ended_ms }) => (ended_ms === null ? [] : `${worker} for ${time(ended_ms - started_ms)}`)).join(", ");

/** @type {(details: api.Details, edit: (sql: string) => void) => Content[]} */
export const draw = ({ query, request_id, session: entries, stages: unordered, stalls, hides_counts }, edit) => {
  const live = isUnfinished(query) ? query.progress : null;
  const plans = unordered.map((stage) => stage.plan);
  const stages = unordered.toSorted((a, b) => plans.indexOf(a.plan) - plans.indexOf(b.plan) || a.number - b.number);
  /** @type {[string, Content | null | undefined][]} */
  const facts = [
    ["State", state(query)],
    ["User", query.user],
    ["Started", started(query)],
    ["Time", time(milliseconds(query.elapsed))],
    ["Rows", `${query.stopped_early ? "the first " : ""}${count(query.rows)}`],
    ["Scanned", live?.scanPercent === undefined ? null : html("span", {}, scanBar(query), `${live.scanPercent}%`)],
    ["Memory", live && bytes(live.memoryBytes)],
    ["Spilled", query.progress?.spilledBytes ? bytes(query.progress.spilledBytes) : null],
    ["No answer from", silences(stalls)],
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
  const key = quiet("A bar is dark for the share in which its task computed, pale where it waited, and red while its worker did not answer.");
  const figures = [operators(stages), html("h2", { id: "tasks-heading" }, "Tasks"), html("p", { id: "key" }, key), timeline(stages, stalls)];
  return [
    html("h1", {}, "Query ", quiet(query.id), " ", open, " ", cancelButton(query)),
    html("dl", {}, ...known),
    html("p", { class: "error" }, query.error ?? (isUnfinished(query) ? hanging(stalls) : "")),
    html("pre", { tabindex: 0, id: "text" }, query.sql),
    html("h2", {}, "Stages"),
    html("p", { class: "quiet" }, blank),
    ...(stages.length ? [graph(stages)] : [none]),
    ...(stages.length && !hides_counts ? figures : []),
    html("h2", {}, "Session"),
    session(entries),
  ];
};
