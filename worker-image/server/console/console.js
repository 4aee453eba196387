// Shows the page that the address names, and keeps it current.

import * as api from "./api.js";
import { bytes, count, html, numbers, quiet, setTitle, table, texts, update } from "./dom.js";
import { follow, notify } from "./live.js";
import { queryList } from "./queries.js";
import * as query from "./query.js";
import { workbench } from "./sql.js";

/** @typedef {import("./dom.js").Content} Content */

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const [sql, queries] = [workbench(), queryList()];

/** @type {(workers: api.Worker[]) => Content[]} */
const workerList = (workers) => {
  const hasAddresses = workers.some(({ address }) => address);
  const rows = workers.map(({ name, address, load }) => {
    const names = hasAddresses ? [name, address ?? ""] : [name];
    if (!load) return [...names, html("span", { class: "failed" }, "does not answer"), "", "", ""];
    const { allocated_bytes: value, limit_bytes: max } = load;
    const memory = max ? [html("meter", { value, max }), `${bytes(value)} of ${bytes(max)}`] : [bytes(value)];
    return [...names, html("span", {}, ...memory), count(load.tasks), bytes(load.reserved_bytes), bytes(load.spill_bytes)];
  });
  const columns = [...texts("Name", ...(hasAddresses ? ["Address"] : []), "Memory"), ...numbers("Tasks", "Held by queries", "Spilled")];
  const none = quiet("There is no worker now: the cluster has none, is asleep, or is starting.");
  return [html("h1", {}, "Workers"), rows.length ? table("Workers", columns, rows) : none];
};

let visit = new AbortController();

/** @type {(text: string) => void} */
const edit = (text) => {
  addEventListener("hashchange", () => sql.open(text), { once: true });
  location.hash = "#sql";
};

/** @type {() => Promise<void>} */
const show = async () => {
  visit.abort();
  visit = new AbortController();
  const [[page, id], left] = [(location.hash || "#queries").split("/"), visit.signal];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.getAttribute("href") === page ? "page" : null;
  main.replaceChildren();
  if (page === "#sql") {
    setTitle("SQL");
    main.append(sql.page);
    return follow(sql.load, sql.draw, left);
  }
  if (page === "#workers") {
    setTitle("Workers");
    return follow(api.workers, (workers) => update(main, workerList(workers)), left);
  }
  if (id) {
    setTitle(`Query ${id}`);
    const load = () => api.details(decodeURIComponent(id));
    return follow(load, (details) => update(main, query.draw(details, edit)), left);
  }
  setTitle("Queries");
  main.append(queries.page);
  return follow(queries.load, queries.draw, left);
};

/** @type {(user: api.User) => true} */
const showUser = (user) => {
  const signOut = html("button", {}, "Sign out");
  signOut.onclick = () => api.signOut().then((page) => location.assign(page), notify);
  sql.restore(user);
  document.getElementById("user")?.replaceChildren(user.name, user.can_sign_out ? signOut : "");
  return true;
};

addEventListener("hashchange", () => {
  main.focus();
  show();
});
show();
follow(api.user, showUser, new AbortController().signal);
