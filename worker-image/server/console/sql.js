// The SQL page: the editor, with the list of tables beside it and the result below.

import * as api from "./api.js";
import { html, messageOf, quiet, update } from "./dom.js";
import { createEditor } from "./editor.js";
import { follow, notify } from "./live.js";
import { scanBar } from "./query.js";
import { result } from "./result.js";
import { savingControls } from "./saving.js";
import { tableList } from "./tables.js";

/** @typedef {import("./dom.js").Content} Content */

/** @type {(query: api.Query | undefined) => Content[]} */
const progress = (query) => {
  const text = query?.state === "queued" ? "Waiting for its turn…" : "Running…";
  const more = query ? [scanBar(query), html("a", { href: `#queries/${query.id}` }, "Watch it")] : [];
  return [html("p", { role: "status" }, quiet(text), ...more)];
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
 * @type {() => {page: HTMLElement, load: () => Promise<[string, api.Table[]]>, draw: (loaded: [string, api.Table[]]) => true,
 *   open: (sql: string) => void, restore: (user: api.User) => void}}
 */
export const workbench = () => {
  const [run, stop] = [html("button", {}, "Run"), html("button", { disabled: "" }, "Stop")];
  const [output, tables, profile] = [html("div", {}), html("div", {}), html("select", {})];
  const choice = html("label", { hidden: "" }, "Profile ", profile);
  let [listed, shown, save] = [tableList([], "", () => {}), new AbortController(), () => {}];
  const editor = createEditor({ run: () => run.click(), change: () => save(), complete: (context) => listed.complete(context) });

  run.onclick = async () => {
    const [running, start, chosen] = [new AbortController(), performance.now(), editor.chosen()];
    // The query's own id comes only with its rows.
    const request = { id: api.newRequestId(), profile: profile.value, signal: running.signal };
    stop.onclick = () => running.abort(new Error("Stopped."));
    swap(run, stop);
    shown.abort();
    shown = new AbortController();
    editor.mark(chosen, "");
    output.replaceChildren(...progress(undefined));
    const ran = api.run(chosen.text, request);
    follow(() => api.queries({ text: request.id }), ([query]) => update(output, progress(query)), running.signal);
    try {
      const saving = savingControls(chosen.text, request.profile, shown.signal);
      output.replaceChildren(...result(await ran, performance.now() - start, saving));
    } catch (error) {
      output.replaceChildren(html("p", { class: "error", role: "alert" }, messageOf(error)));
      editor.mark(chosen, messageOf(error));
    }
    running.abort();
    swap(stop, run);
  };

  /** @type {() => Promise<[string, api.Table[]]>} */
  const load = async () => [profile.value, await api.tables(profile.value)];

  /** @type {(loaded: [string, api.Table[]]) => true} */
  const draw = ([name, outlines]) => {
    // Otherwise a later answer is on its way.
    if (name !== profile.value) return true;
    listed = tableList(outlines, name, editor.append);
    tables.replaceChildren(...listed.entries);
    return true;
  };
  const reload = () => load().then(draw, notify);
  profile.onchange = () => {
    save();
    reload();
  };

  /**
   * The text stays with the tab, so that the next person at this computer does not find it.
   * @type {(user: api.User) => void}
   */
  const restore = ({ name, profiles }) => {
    const [textKey, profileKey] = ["sql", "profile"].map((what) => `${location.pathname} ${what} of ${name}`);
    const [text, kept] = [sessionStorage.getItem(textKey), sessionStorage.getItem(profileKey)];
    // A request that names no profile gets the first.
    profile.replaceChildren(...profiles.map((own, at) => html("option", { value: at ? (own ?? "") : "" }, own ?? "none")));
    choice.hidden = profiles.length < 2;
    if (kept && profiles.slice(1).includes(kept)) {
      profile.value = kept;
      reload();
    }
    if (text && text !== editor.text()) editor.append(text);
    save = () => {
      sessionStorage.setItem(textKey, editor.text());
      sessionStorage.setItem(profileKey, profile.value);
    };
    save();
  };

  const hint = quiet("Ctrl+Enter runs the selection, or else all. A SET lasts to the end of the script.");
  const page = html(
    "div",
    { class: "workbench" },
    html("aside", {}, html("h1", {}, "Tables"), tables),
    html("section", {}, html("h1", {}, "SQL"), editor.element, html("p", {}, run, stop, choice, hint), output),
  );
  return { page, load, draw, open: editor.append, restore };
};
