// Copy and Download. They run the script again, for all of its rows.

import * as api from "./api.js";
import { bytes, html, messageOf, quiet } from "./dom.js";

const MOST_COPIED_BYTES = 32 * 2 ** 20;

/** @typedef {(format: string, mostBytes: number) => Promise<Blob>} Fetch */

/** @type {(fetchAll: Fetch) => Promise<string>} */
const copy = async (fetchAll) => {
  if (!navigator.clipboard) throw new Error("A browser lets a page copy only over HTTPS or on localhost. Download it instead.");
  // Decoding drops the byte order mark.
  const text = fetchAll("csv", MOST_COPIED_BYTES).then(async (file) => new Blob([await file.text()], { type: "text/plain" }));
  // The clipboard must be claimed during the click. Its own error would not say why the text failed.
  const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
  await Promise.allSettled([text, written]);
  const { size } = await text;
  await written;
  return `Copied ${bytes(size)}.`;
};

/** @type {(format: string) => (fetchAll: Fetch) => Promise<string>} */
const download = (format) => async (fetchAll) => {
  const file = await fetchAll(format, Infinity);
  const href = URL.createObjectURL(file);
  html("a", { href, download: `result.${format}` }).click();
  URL.revokeObjectURL(href);
  return `Downloaded ${bytes(file.size)}.`;
};

/** @type {(sql: string, profile: string, replaced: AbortSignal) => HTMLElement[]} */
export const savingControls = (sql, profile, replaced) => {
  const [stop, note] = [html("button", { hidden: "" }, "Stop saving"), html("span", { id: "saving", "aria-live": "polite" })];

  /** @type {Fetch} */
  const fetchAll = async (format, mostBytes) => {
    const [saving, id] = [new AbortController(), api.newRequestId()];
    const signal = AbortSignal.any([saving.signal, replaced]);
    stop.onclick = () => saving.abort(new Error("Stopped."));
    let received = 0;
    const counted = new TransformStream({
      transform: (chunk, rest) => {
        received += chunk.length;
        note.replaceChildren(quiet(`${bytes(received)}…`));
        if (received > mostBytes) saving.abort(new Error(`It has over ${bytes(mostBytes)}, too much to copy. Download it instead.`));
        rest.enqueue(chunk);
      },
    });
    const { body } = await api.exportAs(format, sql, { profile, id, signal });
    const file = await new Response(body?.pipeThrough(counted)).blob().catch(() => signal.throwIfAborted());
    // A failure after the first rows only ends the connection, which a proxy may pass on as the end of the file.
    const [query] = await api.queries({ text: id }, { signal });
    if (file && query?.state === "succeeded") return file;
    throw new Error(`Nothing was saved: ${query?.error ?? "the connection broke."}`);
  };

  /** @type {[string, (fetchAll: Fetch) => Promise<string>][]} */
  const ways = [["Copy", copy], ["Download CSV", download("csv")], ["Download Parquet", download("parquet")]];
  const buttons = ways.map(([name, save]) => {
    const button = html("button", { title: "Runs the script again, for all of its rows" }, name);
    button.onclick = async () => {
      if (!stop.hidden) return;
      stop.hidden = false;
      note.replaceChildren(quiet("Running…"));
      note.replaceChildren(await save(fetchAll).then(quiet, (error) => html("span", { class: "failed" }, messageOf(error))));
      stop.hidden = true;
    };
    return button;
  });
  return [...buttons, stop, note];
};
