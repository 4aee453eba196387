// The coordinator's calls, and what they return.

/**
 * @typedef {{secs: number, nanos: number}} Duration
 * @typedef {{id: string, user: string, sql: string, state: string, placement: string | null, lost_workers: string[],
 *   started_at: Duration, stopped_early: boolean,
 *   elapsed: Duration, rows: number, error: string | null, coordinator: string}} Query
 * @typedef {{rows: number, bytes: number, scanned_bytes: number, spilled_bytes: number, compute_ms: number}} Work
 * @typedef {{number: number, worker: string, work: Work | null}} Task
 * @typedef {{plan: string, number: number, inputs: number[], operators: string[], tasks: Task[]}} Stage
 * @typedef {{level: string, name: string}} Source
 * @typedef {{kind: string, name: string, value: string | null, source: string, source_name: string,
 *   locked: boolean, locked_by: Source | null, is_unset: boolean,
 *   overrode: {source: Source, value: string | null} | null}} SessionEntry
 * @typedef {{query: Query, request_id: string | null, session: SessionEntry[], stages: Stage[],
 *   hides_counts: boolean}} Details
 * @typedef {{tasks: number, allocated_bytes: number, reserved_bytes: number, spill_bytes: number,
 *   limit_bytes: number | null}} Load
 * @typedef {{name: string, address: string | null, load: Load | null}} Worker
 * @typedef {{name: string, kind: string, is_number: boolean}} Column
 * @typedef {{catalog: string, schema: string, name: string, columns: Column[]}} Table
 * @typedef {{query_id: string, columns: Column[], rows: (string | null)[][], is_whole: boolean}} Preview
 */

const PATIENCE_MILLISECONDS = 5000;

/** @type {(error: Error) => never} */
const explain = (error) => {
  if (error.name === "TimeoutError") throw new Error("The coordinator does not answer.");
  throw error instanceof TypeError ? new Error("The coordinator cannot be reached.") : error;
};

/**
 * Unless `options` has a `signal`, it gives up after a few seconds.
 * @type {<T>(path: string, options?: RequestInit) => Promise<T>}
 */
const call = async (path, options) => {
  // Relative, so that the console also works behind a proxy's prefix.
  const address = new URL(`api/v1/${path}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS), ...options }).catch(explain);
  if (response.status === 401) throw new Error("You are no longer signed in. Reload the page to sign in again.");
  if (!response.ok) throw new Error(await response.text());
  return response.json().catch(explain);
};

/** @type {(body: object, headers?: Record<string, string>) => RequestInit} */
const post = (body, headers) => ({
  method: "POST",
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(body),
});

/** @type {(listing: Record<string, string>) => Promise<Query[]>} */
export const queries = (listing) => call(`queries?${new URLSearchParams(listing)}`);

/** @type {(id: string) => Promise<Details>} */
export const details = (id) => call(`queries/${encodeURIComponent(id)}`);

/** @type {(id: string) => Promise<null>} */
export const cancel = (id) => call("cancel", post({ id }));

/** @type {() => Promise<Worker[]>} */
export const workers = () => call("workers");

/** @type {() => Promise<Table[]>} */
export const tables = () => call("tables", { signal: null });

/** @type {(sql: string, signal: AbortSignal | null, headers?: Record<string, string>) => Promise<Preview>} */
export const run = (sql, signal, headers) => call("sql", { ...post({ sql }, headers), signal });

/** @type {() => Promise<{name: string, can_sign_out: boolean}>} */
export const user = () => call("user");

/**
 * Gives the address of the page to go to.
 * @type {() => Promise<string>}
 */
export const signOut = () => call("sign-out", { ...post({}), signal: null });
