// The SQL box, with the list of tables beside it.

import * as api from "./api.js";
import { count, html, messageOf, quiet, table, time } from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {(name: string) => string} */
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/** @type {(column: api.Column) => HTMLElement} */
const columnEntry = ({ name, kind }) => html("li", {}, `${name} `, quiet(kind));

/** @type {(outline: api.Table, editor: HTMLTextAreaElement) => HTMLElement} */
const tableEntry = ({ catalog, schema, name, columns }, editor) => {
  const path = catalog === "main" ? [...(schema === "public" ? [] : [schema]), name] : [catalog, schema, name];
  const from = `SELECT * FROM ${path.map(quoted).join(".")}`;
  const insert = html("button", {}, "Select from it");
  insert.onclick = () => {
    editor.setRangeText(`${from} LIMIT 100`, editor.selectionStart, editor.selectionEnd, "select");
    editor.focus();
  };
  const list = html("ul", {}, ...columns.map(columnEntry), html("li", {}, insert));
  const entry = html("details", {}, html("summary", {}, path.join(".")), list);
  // A catalog's tables are listed without being opened.
  const fetchColumns = async () => {
    try {
      list.prepend(...(await api.run(`${from} LIMIT 0`, new AbortController().signal)).columns.map(columnEntry));
    } catch (error) {
      list.prepend(html("li", { class: "error", role: "alert" }, messageOf(error)));
    }
  };
  if (catalog !== "main") entry.addEventListener("toggle", fetchColumns, { once: true });
  return entry;
};

/** @type {(preview: api.Preview, took: number) => Content[]} */
const result = ({ query_id, columns, rows, is_whole }, took) => {
  const size = `${is_whole ? "" : "The first "}${count(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
  const link = html("a", { href: `#queries/${query_id}` }, "How it ran");
  const summary = html("p", { role: "status" }, quiet(`${columns.length ? size : "Done"} in ${time(took)}`), link);
  const cells = rows.map((row) => row.map((cell) => cell ?? quiet("NULL")));
  return [summary, ...(columns.length ? [table("Result", columns, cells)] : [])];
};

/**
 * A disabled button would drop the keyboard's focus.
 * @type {(from: HTMLButtonElement, to: HTMLButtonElement) => void}
 */
const swap = (from, to) => {
  to.disabled = false;
  if (document.activeElement === from) to.focus();
  from.disabled = true;
};

/**
 * It is made once, so that it keeps its text and its result while another page shows.
 * @type {() => {page: HTMLElement, listTables: () => Promise<void>}}
 */
export const workbench = () => {
  const editor = html("textarea", { rows: 8, spellcheck: "false", "aria-label": "SQL" });
  const [run, stop] = [html("button", {}, "Run"), html("button", { disabled: "" }, "Stop")];
  const [output, tables] = [html("div", {}), html("div", {})];
  run.onclick = async () => {
    const [running, start] = [new AbortController(), performance.now()];
    stop.onclick = () => running.abort(new Error("Stopped."));
    swap(run, stop);
    output.replaceChildren(html("p", { role: "status" }, quiet("Running…")));
    try {
      output.replaceChildren(...result(await api.run(editor.value, running.signal), performance.now() - start));
    } catch (error) {
      output.replaceChildren(html("p", { class: "error", role: "alert" }, messageOf(error)));
    }
    swap(stop, run);
  };
  editor.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run.click();
  };
  const controls = html("p", {}, run, stop, quiet("Ctrl+Enter runs it. A SET lasts to the end of the script."));
  const page = html(
    "div",
    { class: "workbench" },
    html("aside", {}, html("h1", {}, "Tables"), tables),
    html("section", {}, html("h1", {}, "SQL"), editor, controls, output),
  );
  const listTables = async () => {
    const outlines = await api.tables();
    const builtIn = ["information_schema", "system"];
    outlines.sort((a, b) => builtIn.indexOf(a.schema) - builtIn.indexOf(b.schema));
    tables.replaceChildren(...outlines.map((outline) => tableEntry(outline, editor)));
  };
  return { page, listTables };
};
