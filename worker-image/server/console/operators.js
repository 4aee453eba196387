// The operators of each stage, with their figures over all of its tasks.

import { bytes, count, html, numbers, quiet, table, texts, time } from "./dom.js";
import { operatorsId, stageName } from "./graph.js";

/** @typedef {import("./api.js").Stage} Stage */

/** @type {(stages: Stage[], stage: Stage) => HTMLElement} */
const operatorsOf = (stages, stage) => {
  const rows = stage.nodes.map(({ name, depth, columns, input, figures }) => {
    const from = input === null ? "" : ` from stage ${stageName(stages, { ...stage, number: input })}`;
    const sizes = [figures.bytes, figures.scanned_bytes, figures.spilled_bytes].map((size) => (size ? bytes(size) : ""));
    const [made, busy] = [figures.rows === null ? "" : count(figures.rows), figures.busy_ms ? time(figures.busy_ms) : ""];
    return [`${"  ".repeat(depth)}${name}${from}`, made, ...sizes, busy, quiet(columns)];
  });
  const name = stageName(stages, stage);
  const columns = [...texts("Operator"), ...numbers("Rows", "Bytes", "Scanned", "Spilled", "Busy"), ...texts("Columns")];
  const summary = html("summary", {}, `Stage ${name} `, quiet(stage.operators.join(" › ")));
  const body = rows.length ? table(`Operators of stage ${name}`, columns, rows) : quiet("Its operators were not recorded.");
  return html("details", { id: operatorsId(stage) }, summary, body);
};

/** @type {(stages: Stage[]) => HTMLElement} */
export const operators = (stages) => html("div", { id: "operators" }, ...stages.map((stage) => operatorsOf(stages, stage)));
