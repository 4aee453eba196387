// A query's stages as a graph. Rows flow from left to right.

import { bytes, counted, html, svg, time } from "./dom.js";

/** @typedef {import("./api.js").Stage} Stage */
/** @typedef {import("./api.js").Work} Work */
/** @typedef {{column: number, row: number}} Place */

const [WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN] = [196, 110, 34, 12, 2];
const MOST_LETTERS = 28;

/** @type {(stage: Stage, of: keyof Work) => number} */
const total = (stage, of) => stage.tasks.reduce((sum, task) => sum + (task.work?.[of] ?? 0), 0);

/** @type {(stages: Stage[], reader: Stage) => Stage[]} */
const inputsOf = (stages, reader) =>
  stages.filter((stage) => stage.plan === reader.plan && reader.inputs.includes(stage.number));

/**
 * Each stage has one reader, so the stages form trees. A column counts from the last stage.
 * @type {(stages: Stage[]) => Map<Stage, Place>}
 */
const layOut = (stages) => {
  const places = new Map();
  let nextRow = 0;
  /** @type {(stage: Stage, column: number) => number} */
  const place = (stage, column) => {
    const rows = inputsOf(stages, stage).map((input) => place(input, column + 1));
    const row = rows.length ? (rows[0] + rows[rows.length - 1]) / 2 : nextRow++;
    places.set(stage, { column, row });
    return row;
  };
  const read = new Set(stages.flatMap((stage) => inputsOf(stages, stage)));
  for (const stage of stages) if (!read.has(stage)) place(stage, 0);
  return places;
};

/**
 * A script, a subquery or a shared aggregate has a plan of its own, and each plan numbers its stages from one.
 * @type {(stages: Stage[], stage: Stage) => string}
 */
export const stageName = (stages, { plan, number }) => {
  const plans = [...new Set(stages.map((stage) => stage.plan))];
  return plans.length > 1 ? `${plans.indexOf(plan) + 1}.${number}` : String(number);
};

/** @type {(stage: Stage) => string} */
export const operatorsId = ({ plan, number }) => `operators-${plan}-${number}`;

/** @type {(stage: Stage) => void} */
const openOperators = (stage) => {
  const details = document.getElementById(operatorsId(stage));
  details?.setAttribute("open", "");
  details?.scrollIntoView({ block: "nearest" });
};

/** @type {(stage: Stage, name: string, x: number, y: number, mostTime: number) => SVGElement} */
const box = (stage, name, x, y, mostTime) => {
  const [operators, took] = [stage.operators.join(" › "), total(stage, "compute_ms")];
  const [isCounted, running] = [stage.tasks.some((task) => task.work), stage.tasks.filter((task) => task.is_running).length];
  const shown = operators.length > MOST_LETTERS ? `${operators.slice(0, MOST_LETTERS - 1)}…` : operators;
  const tasks = running ? `${running} of ${stage.tasks.length} running` : counted(stage.tasks.length, "task");
  const spilled = total(stage, "spilled_bytes") ? `, ${bytes(total(stage, "spilled_bytes"))} spilled` : "";
  const lines = [
    `${counted(total(stage, "rows"), "row")}, ${bytes(total(stage, "bytes"))}`,
    `${bytes(total(stage, running ? "memory_bytes" : "peak_memory_bytes"))} held${spilled}`,
    `CPU ${time(took)}${stage.scan_percent === null ? "" : `, ${stage.scan_percent}% scanned`}`,
  ];
  const drawn = svg(
    "g",
    { id: `box-${operatorsId(stage)}`, transform: `translate(${x} ${y})`, class: isCounted && took === mostTime ? "stage slowest" : "stage" },
    svg("title", {}, operators),
    svg("rect", { class: "box", width: WIDTH, height: HEIGHT, rx: 6 }),
    svg("text", { class: "name", x: 10, y: 19 }, `Stage ${name}`),
    svg("text", { class: running ? "running" : "quiet", x: WIDTH - 10, y: 19, "text-anchor": "end" }, tasks),
    svg("text", { class: "quiet", x: 10, y: 37 }, shown),
    ...(isCounted ? lines : ["no counts"]).map((line, at) => svg("text", { x: 10, y: 55 + 18 * at }, line)),
    svg("rect", { class: "share", x: 10, y: 98, height: 4, rx: 2, width: ((WIDTH - 20) * took) / (mostTime || 1) }),
  );
  drawn.onclick = () => openOperators(stage);
  return drawn;
};

/** @type {(stages: Stage[]) => HTMLElement} */
export const graph = (stages) => {
  const places = layOut(stages);
  const [lastColumn, lastRow] = /** @type {const} */ (["column", "row"]).map((axis) =>
    Math.max(...[...places.values()].map((place) => place[axis])),
  );
  /** @type {(stage: Stage) => [number, number]} */
  const corner = (stage) => {
    const { column, row } = places.get(stage) ?? { column: 0, row: 0 };
    return [MARGIN + (lastColumn - column) * (WIDTH + GAP_X), MARGIN + row * (HEIGHT + GAP_Y)];
  };
  const edges = stages.flatMap((reader) =>
    inputsOf(stages, reader).map((input) => {
      const [[fromX, fromY], [toX, toY]] = [corner(input), corner(reader)];
      const [start, end, bend] = [fromY + HEIGHT / 2, toY + HEIGHT / 2, toX - GAP_X / 2];
      return svg("path", { d: `M${fromX + WIDTH} ${start}C${bend} ${start} ${bend} ${end} ${toX} ${end}` });
    }),
  );
  const mostTime = Math.max(...stages.map((stage) => total(stage, "compute_ms")));
  const size = {
    width: 2 * MARGIN + lastColumn * (WIDTH + GAP_X) + WIDTH,
    height: 2 * MARGIN + lastRow * (HEIGHT + GAP_Y) + HEIGHT,
  };
  const boxes = stages.map((stage) => box(stage, stageName(stages, stage), ...corner(stage), mostTime));
  const label = "The stages as a graph; the table below has the same figures";
  const drawing = svg("svg", { ...size, role: "img", "aria-label": label }, ...edges, ...boxes);
  return html("div", { class: "scrolls", tabindex: 0, id: "graph" }, drawing);
};
