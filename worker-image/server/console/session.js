// A query's session, layer by layer.

import { html, quiet, table, texts } from "./dom.js";

/** @typedef {import("./api.js").SessionEntry} SessionEntry */
/** @typedef {import("./dom.js").Content} Content */

const LAYERS = ["platform", "cluster", "profile", "user", "job"];

/** @type {(source: import("./api.js").Source) => HTMLElement} */
const layer = ({ level, name }) => html("span", {}, level, name === level ? "" : quiet(` ${name}`));

/** @type {(entry: SessionEntry) => Content[]} */
const row = ({ source, source_name, kind, name, value, is_unset, locked, locked_by, overrode }) => [
  layer({ level: source, name: source_name }),
  kind,
  name,
  is_unset ? quiet("not set") : (value ?? ""),
  locked_by ? html("span", {}, "locked by ", layer(locked_by)) : locked ? "locked" : "",
  overrode ? html("span", {}, overrode.value === null ? "" : `${overrode.value}, from `, layer(overrode.source)) : "",
];

/** @type {(entries: SessionEntry[]) => Content} */
export const session = (entries) => {
  const rows = entries.toSorted((a, b) => LAYERS.indexOf(a.source) - LAYERS.indexOf(b.source)).map(row);
  const columns = texts("Layer", "Kind", "Name", "Value", "Lock", "Overrides");
  return rows.length ? table("Session", columns, rows) : quiet("Nothing is set.");
};
