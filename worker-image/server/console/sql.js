// The SQL box, with the list of tables beside it.

import * as api from "./api.js";
import { counted, html, messageOf, quiet, table, time, update } from "./dom.js";
import { follow } from "./live.js";
import { separator } from "./script.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {(name: string) => string} */
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/**
 * Adds a statement at the end, in the one way that a browser can undo.
 * @type {(editor: HTMLTextAreaElement, sql: string) => void}
 */
const append = (editor, sql) => {
  editor.focus();
  editor.setSelectionRange(editor.value.length, editor.value.length);
  document.execCommand("insertText", false, separator(editor.value) + sql);
};

/** @type {(column: api.Column) => HTMLElement} */
const columnEntry = ({ name, kind }) => html("li", {}, `${name} `, quiet(kind));

/** @type {(outline: api.Table, editor: HTMLTextAreaElement) => HTMLElement} */
const tableEntry = ({ catalog, schema, name, columns }, editor) => {
  const path = catalog === "main" ? [...(schema === "public" ? [] : [schema]), name] : [catalog, schema, name];
  const from = `SELECT * FROM ${path.map(quoted).join(".")}`;
  const insert = html("button", {}, "Select from it");
  insert.onclick = () => append(editor, `${from} LIMIT 100;`);
  const list = html("ul", {}, ...columns.map(columnEntry), html("li", {}, insert));
  const entry = html("details", {}, html("summary", {}, path.join(".")), list);
  // A catalog's tables are listed without being opened.
  const fetchColumns = async () => {
    try {
      list.prepend(...(await api.run(`${from} LIMIT 0`, null)).columns.map(columnEntry));
    } catch (error) {
      list.prepend(html("li", { class: "error", role: "alert" }, messageOf(error)));
    }
  };
  if (catalog !== "main") entry.addEventListener("toggle", fetchColumns, { once: true });
  return entry;
};

/** @type {(preview: api.Preview, took: number) => Content[]} */
const result = ({ query_id, columns, rows, is_whole }, took) => {
  const size = `${is_whole ? "" : "The first "}${counted(rows.length, "row")}`;
  const link = html("a", { href: `#queries/${query_id}` }, "How it ran");
  const summary = html("p", { role: "status" }, quiet(`${columns.length ? size : "Done"} in ${time(took)}`), link);
  const cells = rows.map((row) => row.map((cell) => cell ?? html("span", { class: "null" }, "NULL")));
  return [summary, ...(columns.length ? [table("Result", columns, cells)] : [])];
};

/** @type {(query: api.Query | undefined) => Content[]} */
const progress = (query) => {
  const text = query?.state === "queued" ? "Waiting for its turn…" : "Running…";
  const link = query ? [html("a", { href: `#queries/${query.id}` }, "Watch it")] : [];
  return [html("p", { role: "status" }, quiet(text), ...link)];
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
 * @type {() => {page: HTMLElement, listTables: (tables: api.Table[]) => true, open: (sql: string) => void,
 *   restore: (user: string) => void}}
 */
export const workbench = () => {
  const editor = html("textarea", { rows: 8, spellcheck: "false", "aria-label": "SQL" });
  const [run, stop] = [html("button", {}, "Run"), html("button", { disabled: "" }, "Stop")];
  const [output, tables] = [html("div", {}), html("div", {})];
  run.onclick = async () => {
    const [running, start] = [new AbortController(), performance.now()];
    // The query's own id comes only with its rows.
    const id = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
    stop.onclick = () => running.abort(new Error("Stopped."));
    swap(run, stop);
    output.replaceChildren(...progress(undefined));
    const ran = api.run(editor.value, running.signal, { "x-request-id": id });
    follow(() => api.queries({ text: id }), ([query]) => update(output, progress(query)), running.signal);
    try {
      output.replaceChildren(...result(await ran, performance.now() - start));
    } catch (error) {
      output.replaceChildren(html("p", { class: "error", role: "alert" }, messageOf(error)));
    }
    running.abort();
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
  /** @type {(outlines: api.Table[]) => true} */
  const listTables = (outlines) => {
    const builtIn = ["information_schema", "system"];
    outlines.sort((a, b) => builtIn.indexOf(a.schema) - builtIn.indexOf(b.schema));
    tables.replaceChildren(...outlines.map((outline) => tableEntry(outline, editor)));
    return true;
  };
  /**
   * The text stays with the tab, so that the next person at this computer does not find it.
   * @type {(user: string) => void}
   */
  const restore = (user) => {
    const key = `${location.pathname} sql of ${user}`;
    const save = () => sessionStorage.setItem(key, editor.value);
    editor.value ||= sessionStorage.getItem(key) ?? "";
    editor.oninput = save;
    save();
  };
  return { page, listTables, open: (sql) => append(editor, sql), restore };
};
