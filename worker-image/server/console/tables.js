// The tables that a profile may read: their list beside the editor, and the completion of their names.

import { PostgreSQL, schemaCompletionSource } from "@codemirror/lang-sql";

import * as api from "./api.js";
import { html, messageOf, quiet } from "./dom.js";

/** @typedef {import("@codemirror/autocomplete").Completion} Completion */
/** @typedef {import("@codemirror/lang-sql").SQLNamespace} Namespace */

const BUILT_IN_SCHEMAS = ["information_schema", "system"];
/** How many of a script's tables are opened for their columns. */
const MOST_OPENED = 20;

/** @type {(name: string) => string} */
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/** @type {(table: api.Table) => string[]} */
const pathOf = ({ catalog, schema, name }) =>
  catalog === "main" ? [...(schema === "public" ? [] : [schema]), name] : [catalog, schema, name];

/** @type {(table: api.Table) => string} */
const selectFrom = (table) => `SELECT * FROM ${pathOf(table).map(quoted).join(".")}`;

/** @type {(label: string, type: string, detail?: string) => Completion} */
const completion = (label, type, detail) => ({ label, type, detail, boost: 1, apply: /^[a-z_][a-z_\d]*$/.test(label) ? label : quoted(label) });

/** @type {(entries: {path: string[], columns: Completion[]}[]) => Namespace} */
const namespace = (entries) => {
  const levels = [...new Set(entries.map(({ path }) => path[0]))].map((name) => {
    const inner = entries.filter(({ path }) => path[0] === name).map(({ path, columns }) => ({ path: path.slice(1), columns }));
    const children = inner.find(({ path }) => !path.length)?.columns ?? namespace(inner);
    return [name.replaceAll(".", "\\."), { self: completion(name, "type"), children }];
  });
  return Object.fromEntries(levels);
};

/** @type {(column: api.Column) => HTMLElement} */
const columnEntry = ({ name, kind }) => html("li", {}, `${name} `, quiet(kind));

/**
 * @type {(tables: api.Table[], profile: string, insert: (sql: string) => void) =>
 *   {entries: HTMLElement[], complete: import("@codemirror/autocomplete").CompletionSource}}
 */
export const tableList = (tables, profile, insert) => {
  /** @type {Map<api.Table, Promise<api.Column[]>>} */
  const opened = new Map();

  /**
   * A catalog's tables are listed without being opened.
   * @type {(table: api.Table) => Promise<api.Column[]>}
   */
  const columnsOf = async (table) => {
    if (table.catalog === "main") return table.columns;
    const columns = opened.get(table) ?? api.columns(selectFrom(table), profile);
    opened.set(table, columns);
    return columns;
  };

  /** @type {(table: api.Table) => HTMLElement} */
  const entry = (table) => {
    const select = html("button", {}, "Select from it");
    select.onclick = () => insert(`${selectFrom(table)} LIMIT 100;`);
    const list = html("ul", {}, html("li", {}, select));
    const details = html("details", {}, html("summary", {}, pathOf(table).join(".")), list);
    const showColumns = () =>
      columnsOf(table).then(
        (columns) => list.prepend(...columns.map(columnEntry)),
        (error) => list.prepend(html("li", { class: "error", role: "alert" }, messageOf(error))),
      );
    details.addEventListener("toggle", showColumns, { once: true });
    return details;
  };

  /** @type {import("@codemirror/autocomplete").CompletionSource} */
  const complete = async (context) => {
    const words = new Set(context.state.doc.toString().toLowerCase().match(/[\p{L}\d_]+|"[^"]*"/gu));
    const named = tables.filter(({ name }) => [name, quoted(name)].some((word) => words.has(word.toLowerCase())));
    /** @type {Map<api.Table, Completion[]>} */
    const columns = new Map();
    // One that cannot be opened says why in the list, and when it is queried.
    await Promise.allSettled(
      named.slice(0, MOST_OPENED).map(async (table) => {
        columns.set(table, (await columnsOf(table)).map(({ name, kind }) => completion(name, "property", kind)));
      }),
    );
    const schema = namespace(tables.map((table) => ({ path: pathOf(table), columns: columns.get(table) ?? [] })));
    const found = await schemaCompletionSource({ dialect: PostgreSQL, schema })(context);
    const isBare = found && !/[."]/.test(context.state.sliceDoc(Math.max(0, found.from - 1), found.from + 1));
    return isBare ? { ...found, options: [...found.options, ...[...columns.values()].flat()] } : found;
  };

  const sorted = tables.toSorted((a, b) => BUILT_IN_SCHEMAS.indexOf(a.schema) - BUILT_IN_SCHEMAS.indexOf(b.schema));
  return { entries: sorted.map(entry), complete };
};
