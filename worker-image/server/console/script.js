// Where the statements of a script are.

const QUOTED = String.raw`'[^']*'?|"[^"]*"?|\$\$[^]*?\$\$`;
const COMMENT = String.raw`--[^\n]*|/\*[^]*?(?:\*/|$)`;
const STATEMENT = new RegExp(`(?:${QUOTED}|${COMMENT}|[^;])+`, "g");
const LEADING_COMMENTS = new RegExp(`^(?:\\s|${COMMENT})+`);

/** @type {(sql: string) => RegExpExecArray[]} */
const statements = (sql) => [...sql.matchAll(STATEMENT)].filter(([text]) => text.replace(LEADING_COMMENTS, ""));

/**
 * The one whose rows are the result. All scripts of one shell start alike.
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
