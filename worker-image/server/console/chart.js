// A quick chart of the rows that are shown, in their order.

import { html, quiet, svg } from "./dom.js";

/** @typedef {{label: string, value: number}} Point */

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [880, 260, 64, 48, 10, 26];
const [MOST_LABELS, MOST_LETTERS] = [8, 14];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * A point whose value is not finite, as for a NULL, is left as a gap.
 * @type {(points: Point[], kind: string, title: string) => Element}
 */
const draw = (points, kind, title) => {
  const values = points.map(({ value }) => value).filter(Number.isFinite);
  if (!values.length) return quiet("This column has no number to draw.");
  const [least, most, step] = [Math.min(0, ...values), Math.max(0, ...values), (WIDTH - LEFT) / points.length];
  /** @type {(at: number) => number} */
  const x = (at) => LEFT + (at + 0.5) * step;
  /** @type {(value: number) => number} */
  const y = (value) => TOP + ((most - value) / (most - least || 1)) * (HEIGHT - TOP - BOTTOM);
  const marks = points.flatMap(({ label, value }, at) => {
    if (!Number.isFinite(value)) return [];
    const tip = svg("title", {}, `${label}: ${value}`);
    if (kind === "line") return svg("circle", { class: "mark", cx: x(at), cy: y(value), r: Math.min(3, 1 + step / 4) }, tip);
    const bar = { x: x(at) - step * 0.4, width: step * 0.8, y: Math.min(y(value), y(0)), height: Math.abs(y(value) - y(0)) };
    return svg("rect", { class: "mark", ...bar }, tip);
  });
  const line = points.map(({ value }, at) =>
    Number.isFinite(value) ? `${Number.isFinite(points[at - 1]?.value) ? "L" : "M"}${x(at)} ${y(value)}` : "",
  );
  const levels = [...new Set([least, 0, (least + most) / 2, most])].flatMap((value) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(value)}H${WIDTH}` }),
    svg("text", { class: "quiet", x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, COMPACT.format(value)),
  ]);
  const labels = points.flatMap(({ label }, at) => {
    const text = label.length > MOST_LETTERS ? `${label.slice(0, MOST_LETTERS - 1)}…` : label;
    const isShown = at % Math.ceil(points.length / MOST_LABELS) === 0;
    return isShown ? svg("text", { class: "quiet", x: x(at), y: HEIGHT - 6, "text-anchor": "middle" }, text) : [];
  });
  const path = kind === "line" ? [svg("path", { class: "line", d: line.join("") })] : [];
  return svg("svg", { viewBox: `0 0 ${WIDTH + RIGHT} ${HEIGHT}`, role: "img", "aria-label": title }, ...levels, ...path, ...marks, ...labels);
};

/**
 * For a result that has a column of numbers.
 * @type {(preview: import("./api.js").Preview) => HTMLElement}
 */
export const chart = ({ columns, rows }) => {
  const options = () => columns.map(({ name }, at) => html("option", { value: at }, name));
  const across = html("select", { "aria-label": "Labels" }, ...options());
  const up = html("select", { "aria-label": "Values" }, ...options().filter((_, at) => columns[at].is_number));
  const kind = html("select", { "aria-label": "Kind of chart" }, html("option", {}, "bars"), html("option", {}, "line"));
  up.selectedIndex = up.length - 1;
  const drawing = html("div", {});
  const redraw = () => {
    const [label, value] = [Number(across.value), Number(up.value)];
    const points = rows.map((row) => ({ label: row[label] ?? "NULL", value: Number(row[value] ?? NaN) }));
    drawing.replaceChildren(draw(points, kind.value, `${columns[value].name} by ${columns[label].name}`));
  };
  across.onchange = up.onchange = kind.onchange = redraw;
  redraw();
  return html("div", { id: "chart" }, html("p", { class: "controls" }, up, "by", across, "as", kind), drawing);
};
