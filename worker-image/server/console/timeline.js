// A query's tasks, each with a bar from its start to its end.

import { bytes, count, numbers, svg, table, texts, time } from "./dom.js";
import { stageName } from "./graph.js";

/** @typedef {import("./api.js").Stall} Stall */
/** @typedef {import("./api.js").Task} Task */

/** @type {(task: Task, stalls: Stall[], whole: number) => SVGElement} */
const bar = ({ worker, work, started_ms: start, elapsed_ms: elapsed, waiting_ms: waiting }, stalls, whole) => {
  /** @type {(kind: string, from: number, to: number, tip: string) => SVGElement[]} */
  const span = (kind, from, to, tip) => {
    const place = { x: `${(100 * from) / whole}%`, width: `${(100 * (to - from)) / whole}%`, height: "100%" };
    return to > from ? [svg("rect", { class: kind, ...place }, svg("title", {}, tip))] : [];
  };
  const [end, label] = [start + elapsed, `From ${time(start)} to ${time(start + elapsed)}`];
  const silences = stalls.filter((stall) => stall.worker === worker);
  return svg(
    "svg",
    { class: "timeline", role: "img", "aria-label": label },
    ...span("waiting", start, end, label),
    ...span("computing", start, work ? end - waiting : start, `It computed for ${time(elapsed - waiting)} in all`),
    ...silences.flatMap((stall) =>
      span("stalled", Math.max(start, stall.started_ms), Math.min(end, stall.ended_ms ?? end), `${worker} did not answer`),
    ),
  );
};

/** @type {(stages: import("./api.js").Stage[], stalls: Stall[]) => HTMLElement} */
export const timeline = (stages, stalls) => {
  const whole = Math.max(1, ...stages.flatMap((stage) => stage.tasks.map((task) => task.started_ms + task.elapsed_ms)));
  const rows = stages.flatMap((stage) =>
    stage.tasks
      .toSorted((a, b) => a.number - b.number)
      .map((task) => {
        const { work } = task;
        const sizes = work && [work.bytes, work.scanned_bytes, task.is_running ? work.memory_bytes : work.peak_memory_bytes, work.spilled_bytes];
        const figures = sizes ? [time(task.waiting_ms), time(work.compute_ms), count(work.rows), ...sizes.map(bytes)] : Array(7).fill("");
        return [stageName(stages, stage), task.worker, bar(task, stalls, whole), time(task.elapsed_ms), ...figures];
      }),
  );
  const figures = numbers("Elapsed", "Waiting", "CPU", "Rows", "Bytes", "Scanned", "Memory", "Spilled");
  return table("Tasks", [...texts("Stage", "Worker", "Timeline"), ...figures], rows);
};
