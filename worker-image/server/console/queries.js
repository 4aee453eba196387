// The list of queries.

import * as api from "./api.js";
import { count, html, numbers, quiet, table, texts, time, update } from "./dom.js";
import { refresh } from "./live.js";
import { cancelButton, milliseconds, scanBar, started, state } from "./query.js";
import { lastStatement } from "./script.js";

/** @typedef {import("./dom.js").Content} Content */

const PAGE_ROWS = 50;
const SHOWN_LETTERS = 300;
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

/** @type {(query: api.Query) => Content[]} */
const row = (query) => {
  const link = { href: `#queries/${encodeURIComponent(query.id)}`, class: "clipped code" };
  const cause = query.error ? [html("span", { class: "clipped failed" }, query.error)] : [];
  const sql = html("div", {}, html("a", link, lastStatement(query.sql).slice(0, SHOWN_LETTERS) || "(empty)"), ...cause);
  return [html("div", {}, state(query), scanBar(query)), started(query), query.user, sql, time(milliseconds(query.elapsed)), count(query.rows), cancelButton(query)];
};

/** @type {(queries: api.Query[], isFiltered: boolean) => HTMLElement} */
const rows = (queries, isFiltered) => {
  const columns = [...texts("State", "Started", "User", "SQL"), ...numbers("Time", "Rows"), ...texts("")];
  if (queries.length) return table("Queries", columns, queries.map(row), queries.map(({ id }) => `query-${id}`));
  if (isFiltered) return html("p", {}, "No query matches.");
  return html("p", {}, "No query has run yet. ", html("a", { href: "#sql" }, "Run one"), ".");
};

/** @type {(list: Element) => boolean} */
const isInUse = (list) => {
  const selection = getSelection();
  const isSelected = selection !== null && !selection.isCollapsed && list.contains(selection.anchorNode);
  return isSelected || list.querySelector("tbody:hover, tbody :focus-visible") !== null;
};

/**
 * It is made once, so that it keeps its filters while another page shows.
 * @type {() => {page: HTMLElement, load: () => Promise<api.Query[]>, draw: (queries: api.Query[]) => void}}
 */
export const queryList = () => {
  const text = html("input", { type: "search", "aria-label": "Filter", placeholder: "SQL, user, error or id" });
  const options = STATES.map((name) => html("option", {}, name));
  const wanted = html("select", { "aria-label": "State" }, html("option", { value: "" }, "any state"), ...options);
  const [newer, older] = [html("button", { disabled: "" }, "Newer"), html("button", { disabled: "" }, "Older")];
  const [note, list] = [quiet(""), html("div", {})];
  let [offset, shown] = [0, /** @type {api.Query[]} */ ([])];
  const listing = () => ({ text: text.value, state: wanted.value, offset: String(offset) });
  let [loaded, drawn] = ["", ""];

  /** @type {(to: number) => void} */
  const goTo = (to) => {
    offset = Math.max(0, to);
    refresh();
  };
  text.oninput = wanted.onchange = () => goTo(0);
  newer.onclick = () => goTo(offset - PAGE_ROWS);
  older.onclick = () => goTo(offset + PAGE_ROWS);
  list.onpointerleave = refresh;

  const load = () => {
    loaded = JSON.stringify(listing());
    // The one more tells whether there is another page.
    return api.queries({ ...listing(), limit: String(PAGE_ROWS + 1) });
  };

  /** @type {(queries: api.Query[]) => void} */
  const draw = (queries) => {
    [newer.disabled, older.disabled] = [offset === 0, queries.length <= PAGE_ROWS];
    const current = queries.slice(0, PAGE_ROWS);
    // A row that moved could put another user's Cancel under the pointer.
    const holds = loaded === drawn && isInUse(list);
    shown = holds ? shown.map((old) => queries.find(({ id }) => id === old.id) ?? old) : current;
    const isBehind = current.some(({ id }, at) => id !== shown[at]?.id);
    note.textContent = isBehind ? "The list has changed. It stays in this order while you are in it." : "";
    update(list, [rows(shown, text.value !== "" || wanted.value !== "" || offset > 0)]);
    drawn = loaded;
  };

  const controls = html("p", { class: "controls" }, text, wanted, newer, older, note);
  return { page: html("div", {}, html("h1", {}, "Queries"), controls, list), load, draw };
};
