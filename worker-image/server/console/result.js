// A script's first rows, and what can be done with them.

import { chart } from "./chart.js";
import { counted, html, quiet, table, time } from "./dom.js";

/** @typedef {import("./api.js").Preview} Preview */
/** @typedef {import("./dom.js").Content} Content */

const SHOWN_LETTERS = 80;

/** @type {(name: string, text: string, isWhole: boolean) => void} */
const showCell = (name, text, isWhole) => {
  const close = html("button", { autofocus: "" }, "Close");
  const note = quiet(isWhole ? "" : "This is only its start. The result is large, so download it for the rest.");
  const dialog = html("dialog", { "aria-label": name }, html("h2", {}, name), html("pre", { tabindex: 0 }, text), html("p", {}, close, " ", note));
  close.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
};

/** @type {(preview: Preview) => HTMLElement} */
const grid = ({ columns, rows, long_cells }) => {
  const long = new Map(long_cells.map(({ row, column, text }) => [`${row} ${column}`, text]));
  /** @type {(text: string | null, row: number, column: number) => Content} */
  const cell = (text, row, column) => {
    if (text === null) return html("span", { class: "null" }, "NULL");
    const [start] = text.slice(0, SHOWN_LETTERS).split(/[\r\n]/);
    if (start === text) return text;
    const [more, whole] = [html("button", { class: "more", "aria-label": "Show the whole value" }, "…"), long.get(`${row} ${column}`)];
    more.onclick = () => showCell(columns[column].name, whole ?? text, whole !== null);
    return html("span", {}, start, more);
  };
  return table("Result", columns, rows.map((texts, row) => texts.map((text, column) => cell(text, row, column))));
};

/** @type {(preview: Preview, took: number, savingControls: HTMLElement[]) => Content[]} */
export const result = (preview, took, savingControls) => {
  const { query_id, columns, rows, is_whole } = preview;
  const size = `${is_whole ? "" : "The first "}${counted(rows.length, "row")}`;
  const link = html("a", { href: `#queries/${query_id}` }, "How it ran");
  const summary = html("p", { role: "status" }, quiet(`${columns.length ? size : "Done"} in ${time(took)}`), link);
  if (!columns.length) return [summary];
  const [toggle, drawing] = [html("button", { "aria-pressed": "false" }, "Chart"), html("div", {})];
  toggle.disabled = !rows.length || !columns.some((column) => column.is_number);
  toggle.onclick = () => {
    drawing.replaceChildren(...(drawing.hasChildNodes() ? [] : [chart(preview)]));
    toggle.ariaPressed = String(drawing.hasChildNodes());
  };
  return [summary, html("p", {}, toggle, ...savingControls), drawing, grid(preview)];
};
