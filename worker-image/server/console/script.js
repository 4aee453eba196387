// Where the statements of a script are, and where its error is.

const QUOTED = String.raw`'[^']*'?|"[^"]*"?|\$\$[^]*?\$\$`;
const COMMENT = String.raw`--[^\n]*|/\*[^]*?(?:\*/|$)`;
const STATEMENT = new RegExp(`(?:${QUOTED}|${COMMENT}|[^;])+`, "g");
const LEADING_COMMENTS = new RegExp(`^(?:\\s|${COMMENT})+`);

/** @type {(sql: string) => RegExpExecArray[]} */
const statements = (sql) => [...sql.matchAll(STATEMENT)].filter(([text]) => text.replace(LEADING_COMMENTS, ""));

/**
 * The one whose rows are the result.
 * @type {(sql: string) => string}
 */
export const lastStatement = (sql) => {
  const all = statements(sql);
  const last = all.at(-1)?.[0].replace(LEADING_COMMENTS, "").trim() ?? sql.trim();
  return all.length > 1 ? `… ${last}` : last;
};

/**
 * What must come between a script and one more statement.
 * @type {(sql: string) => string}
 */
export const separator = (sql) => {
  const last = statements(sql).at(-1);
  const lineBreak = sql === "" || sql.endsWith("\n") ? "" : "\n";
  if (!last || last.index + last[0].length < sql.length) return lineBreak;
  return /--.*$/.test(sql) ? "\n;\n" : ";\n";
};

/**
 * Where the word starts and ends that the server's message is about. It counts columns in code points.
 * @type {(sql: string, message: string) => [number, number] | undefined}
 */
export const placeOfError = (sql, message) => {
  const found = / at Line: (\d+), Column: (\d+)|at line (\d+), column (\d+): /.exec(message);
  const end = sql.trimEnd().length;
  if (!found) return message.includes("found: EOF") ? [Math.max(0, end - 1), end] : undefined;
  const [line, column] = found.slice(1).filter(Boolean).map(Number);
  const lines = sql.split("\n");
  if (line < 1 || line > lines.length) return undefined;
  const from = [...lines.slice(0, line - 1), [...lines[line - 1]].slice(0, column - 1).join("")].join("\n").length;
  return [from, from + (/^(?:(?:"[^"]*"|[\p{L}\d_.])+|.)/u.exec(sql.slice(from))?.[0].length ?? 0)];
};
