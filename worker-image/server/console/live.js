// Keeps a page current, and says so when it is not.

import { messageOf } from "./dom.js";

const REFRESH_MILLISECONDS = 1000;
const NOTICE_MILLISECONDS = 8000;

/** @type {(id: string, text: string) => void} */
const say = (id, text) => {
  const banner = document.getElementById(id);
  if (banner && banner.textContent !== text) banner.textContent = text;
};

let noticeTimer = 0;

/**
 * For a click that has failed.
 * @type {(error: unknown) => void}
 */
export const notify = (error) => {
  say("notice", messageOf(error));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => say("notice", ""), NOTICE_MILLISECONDS);
};

/** @type {(text: string) => void} */
const showProblem = (text) => {
  say("problem", text);
  document.body.classList.toggle("stale", text !== "");
};

const refreshes = new EventTarget();

/** @type {() => void} */
export const refresh = () => void refreshes.dispatchEvent(new Event("refresh"));

/**
 * Loads and draws each second until `left` is aborted, or `draw` returns true.
 * @type {<T>(load: () => Promise<T>, draw: (data: T) => boolean | void, left: AbortSignal) => Promise<void>}
 */
export const follow = async (load, draw, left) => {
  let drawnAt = "";
  left.addEventListener("abort", () => showProblem(""));
  while (!left.aborted) {
    const turn = new AbortController();
    const asked = new Promise((resume) => refreshes.addEventListener("refresh", resume, { signal: turn.signal }));
    try {
      const data = await load();
      if (left.aborted) break;
      showProblem("");
      if (draw(data)) break;
      drawnAt = new Date().toLocaleTimeString("sv");
    } catch (error) {
      if (!left.aborted) showProblem(`${messageOf(error)}${drawnAt && ` This page is as of ${drawnAt}.`}`);
    }
    await Promise.race([asked, new Promise((resume) => setTimeout(resume, REFRESH_MILLISECONDS))]);
    turn.abort();
  }
};
