// The SQL editor, which is CodeMirror.

import { acceptCompletion, autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { PostgreSQL, sql } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

import { html } from "./dom.js";
import { placeOfError, separator } from "./script.js";

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.typeName], color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.special(tags.string), color: "inherit" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--hot)" },
  { tag: tags.comment, color: "var(--quiet)", fontStyle: "italic" },
]);

const PANEL = { background: "var(--panel)", border: "1px solid var(--line)" };
const THEME = EditorView.theme({
  "&": { ...PANEL, borderRadius: "6px", maxHeight: "45vh" },
  "&.cm-focused": { outline: "2px solid var(--accent)" },
  ".cm-scroller": { font: "13px/1.45 ui-monospace, monospace", overflow: "auto" },
  ".cm-content, .cm-gutter": { minHeight: "9rem", caretColor: "var(--text)" },
  ".cm-gutters": { background: "var(--panel)", color: "var(--quiet)", border: "none", borderRadius: "6px" },
  ".cm-tooltip": PANEL,
});

/**
 * `chosen` is the selection, or else all of the text. A mark is for what was chosen, and is left out if that has changed.
 * @typedef {{from: number, text: string}} Chosen
 * @typedef {{element: HTMLElement, text: () => string, chosen: () => Chosen, append: (sql: string) => void,
 *   mark: (ran: Chosen, error: string) => void}} Editor
 */

/** @type {(on: {run: () => void, change: () => void, complete: import("@codemirror/autocomplete").CompletionSource}) => Editor} */
export const createEditor = (on) => {
  // The page's policy forbids style elements, which CodeMirror needs only outside a shadow root.
  const element = html("div", { id: "editor" });
  const root = element.attachShadow({ mode: "open" });
  const run = () => (on.run(), true);
  const view = new EditorView({
    parent: root,
    root,
    extensions: [
      keymap.of([{ key: "Mod-Enter", run }, { key: "Ctrl-Enter", run }, { key: "Tab", run: acceptCompletion }]),
      keymap.of([...defaultKeymap, ...historyKeymap]),
      [history(), lineNumbers(), bracketMatching(), autocompletion(), syntaxHighlighting(COLOURS), THEME],
      sql({ dialect: PostgreSQL, upperCaseKeywords: true }),
      PostgreSQL.language.data.of({ autocomplete: on.complete }),
      EditorView.contentAttributes.of({ "aria-label": "SQL" }),
      EditorView.updateListener.of((update) => update.docChanged && on.change()),
    ],
  });
  const text = () => view.state.doc.toString();
  return {
    element,
    text,
    chosen: () => {
      const { from, to, empty } = view.state.selection.main;
      return empty ? { from: 0, text: text() } : { from, text: view.state.sliceDoc(from, to) };
    },
    append: (statement) => {
      const changes = view.state.changes({ from: view.state.doc.length, insert: separator(text()) + statement });
      const annotations = isolateHistory.of("full");
      view.dispatch({ changes, annotations, selection: { anchor: changes.newLength }, scrollIntoView: true });
      view.focus();
    },
    mark: (ran, message) => {
      const place = text().startsWith(ran.text, ran.from) ? placeOfError(ran.text, message) : undefined;
      const [from, to] = place?.map((offset) => ran.from + offset) ?? [];
      view.dispatch(setDiagnostics(view.state, place ? [{ from, to, severity: "error", message }] : []));
      if (place) view.dispatch({ effects: EditorView.scrollIntoView(from) });
    },
  };
};
