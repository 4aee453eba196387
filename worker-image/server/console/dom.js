// Elements and figures. Whatever comes from the server goes in as a text node, never as markup.

/** @typedef {Node | string} Content */
/** @typedef {Record<string, string | number>} Attributes */

/** @type {<T extends Element>(element: T, attributes: Attributes, children: Content[]) => T} */
const fill = (element, attributes, children) => {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
};

/** @type {<K extends keyof HTMLElementTagNameMap>(tag: K, attributes: Attributes, ...children: Content[]) => HTMLElementTagNameMap[K]} */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Content[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(text: string) => HTMLElement} */
export const quiet = (text) => html("span", { class: "quiet" }, text);

/** @type {(label: string, columns: {name: string, is_number?: boolean}[], rows: Content[][], ids?: string[]) => HTMLElement} */
export const table = (label, columns, rows, ids) => {
  /** @type {(at: number) => Attributes} */
  const aligned = (at) => ({ class: columns[at].is_number ? "number" : "" });
  const head = html("tr", {}, ...columns.map(({ name }, at) => html("th", { scope: "col", ...aligned(at) }, name)));
  const body = rows.map((row, number) =>
    html("tr", ids ? { id: ids[number] } : {}, ...row.map((cell, at) => html("td", aligned(at), cell))),
  );
  const whole = html("table", { "aria-label": label }, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", { class: "scrolls", id: `${label.toLowerCase().replaceAll(" ", "-")}-table` }, whole);
};

/** @type {(...names: string[]) => {name: string}[]} */
export const texts = (...names) => names.map((name) => ({ name }));

/** @type {(...names: string[]) => {name: string, is_number: boolean}[]} */
export const numbers = (...names) => names.map((name) => ({ name, is_number: true }));

/** @type {(value: number) => string} */
export const count = (value) => value.toLocaleString("en");

/** @type {(value: number) => string} */
export const bytes = (value) => {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${(value / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
};

/** @type {(milliseconds: number) => string} */
export const time = (milliseconds) =>
  milliseconds < 1000 ? `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {(name: string) => void} */
export const setTitle = (name) => {
  document.title = `${name} · QueryCluster`;
};

/** @type {(node: Node) => string} */
const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.id : ""}`;

/** @type {(shown: Element, wanted: Element) => void} */
const updateElement = (shown, wanted) => {
  // The user opens and closes a `details`.
  for (const name of shown.getAttributeNames()) if (name !== "open" && !wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  if (shown instanceof HTMLElement && wanted instanceof HTMLElement) shown.onclick = wanted.onclick;
  update(shown, [...wanted.childNodes]);
};

/**
 * Changes only what differs, so that a click, a selection, the focus and scrolling all hold. An element with an id is
 * never reused for another.
 * @type {(parent: Element, content: Content[]) => void}
 */
export const update = (parent, content) => {
  const unused = [...parent.childNodes];
  const nodes = content.map((item) => {
    const wanted = typeof item === "string" ? new Text(item) : item;
    const at = unused.findIndex((node) => keyOf(node) === keyOf(wanted));
    const [shown] = at < 0 ? [wanted] : unused.splice(at, 1);
    if (shown === wanted) return shown;
    if (shown instanceof Element && wanted instanceof Element) updateElement(shown, wanted);
    else if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return shown;
  });
  for (const node of unused) node.remove();
  for (const [at, node] of nodes.entries()) if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
};
