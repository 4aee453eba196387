// The coordinator's calls, and what they return.

/**
 * @typedef {{secs: number, nanos: number}} Duration
 * @typedef {{id: string, user: string, sql: string, state: string, placement: string | null, lost_workers: string[],
 *   started_at: Duration, stopped_early: boolean, progress: Progress | null,
 *   elapsed: Duration, rows: number, error: string | null, coordinator: string}} Query
 * @typedef {{scanPercent?: number, memoryBytes: number, spilledBytes: number, tasks: number, endedTasks: number}} Progress
 * @typedef {{rows: number, bytes: number, scanned_bytes: number, spilled_bytes: number, compute_ms: number,
 *   memory_bytes: number, peak_memory_bytes: number}} Work
 * @typedef {{number: number, worker: string, work: Work | null, started_ms: number, elapsed_ms: number,
 *   waiting_ms: number, is_running: boolean}} Task
 * @typedef {{rows: number | null, bytes: number, scanned_bytes: number, spilled_bytes: number, busy_ms: number}} Figures
 * @typedef {{name: string, depth: number, columns: string, input: number | null, figures: Figures}} Operator
 * @typedef {{plan: string, number: number, inputs: number[], operators: string[], tasks: Task[], nodes: Operator[],
 *   scan_percent: number | null}} Stage
 * @typedef {{worker: string, started_ms: number, ended_ms: number | null}} Stall
 * @typedef {{level: string, name: string}} Source
 * @typedef {{kind: string, name: string, value: string | null, source: string, source_name: string,
 *   locked: boolean, locked_by: Source | null, is_unset: boolean,
 *   overrode: {source: Source, value: string | null} | null}} SessionEntry
 * @typedef {{query: Query, request_id: string | null, session: SessionEntry[], stages: Stage[],
 *   stalls: Stall[], hides_counts: boolean}} Details
 * @typedef {{tasks: number, allocated_bytes: number, reserved_bytes: number, spill_bytes: number,
 *   limit_bytes: number | null}} Load
 * @typedef {{name: string, address: string | null, load: Load | null}} Worker
 * @typedef {{name: string, kind: string, is_number: boolean}} Column
 * @typedef {{catalog: string, schema: string, name: string, columns: Column[]}} Table
 * @typedef {{query_id: string, columns: Column[], rows: (string | null)[][], is_whole: boolean,
 *   long_cells: {row: number, column: number, text: string | null}[]}} Preview
 * @typedef {{name: string, can_sign_out: boolean, profiles: (string | null)[]}} User
 * @typedef {{profile: string, id: string, signal: AbortSignal}} Request
 */

const PATIENCE_MILLISECONDS = 5000;

/** @type {(error: Error) => never} */
const explain = (error) => {
  if (error.name === "TimeoutError") throw new Error("The coordinator does not answer.");
  throw error instanceof TypeError ? new Error("The coordinator cannot be reached.") : error;
};

/**
 * Unless `options` has a `signal`, it gives up after a few seconds.
 * @type {(path: string, options?: RequestInit) => Promise<Response>}
 */
const send = async (path, options) => {
  // Relative, so that the console also works behind a proxy's prefix.
  const address = new URL(`api/v1/${path}`, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS), ...options }).catch(explain);
  if (response.status === 401) throw new Error("You are no longer signed in. Reload the page to sign in again.");
  if (!response.ok) throw new Error(await response.text());
  return response;
};

/** @type {<T>(path: string, options?: RequestInit) => Promise<T>} */
const call = async (path, options) => (await send(path, options)).json().catch(explain);

/** @type {(body: object, headers?: Record<string, string>) => RequestInit} */
const post = (body, headers) => ({
  method: "POST",
  headers: { "content-type": "application/json", ...headers },
  body: JSON.stringify(body),
});

/** @type {(listing: Record<string, string>, options?: RequestInit) => Promise<Query[]>} */
export const queries = (listing, options) => call(`queries?${new URLSearchParams(listing)}`, options);

/** @type {(id: string) => Promise<Details>} */
export const details = (id) => call(`queries/${encodeURIComponent(id)}`);

/** @type {(id: string) => Promise<null>} */
export const cancel = (id) => call("cancel", { ...post({ id }), signal: null });

/** @type {() => Promise<Worker[]>} */
export const workers = () => call("workers");

/** @type {(profile: string) => Record<string, string>} */
const asProfile = (profile) => ({ "x-qc-profile": profile });

/** @type {(profile: string) => Promise<Table[]>} */
export const tables = (profile) => call("tables", { headers: asProfile(profile), signal: null });

/** @type {(sql: string, profile: string) => Promise<Column[]>} */
export const columns = (sql, profile) => call("columns", { ...post({ sql }, asProfile(profile)), signal: null });

/**
 * The list of queries can be searched for it.
 * @type {() => string}
 */
export const newRequestId = () => `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/** @type {(body: object, request: Request) => RequestInit} */
const script = (body, { profile, id, signal }) => ({ ...post(body, { ...asProfile(profile), "x-request-id": id }), signal });

/** @type {(sql: string, request: Request) => Promise<Preview>} */
export const run = (sql, request) => call("sql", script({ sql }, request));

/** @type {(format: string, sql: string, request: Request) => Promise<Response>} */
export const exportAs = (format, sql, request) => send("export", script({ sql, format }, request));

/** @type {() => Promise<User>} */
export const user = () => call("user");

/**
 * Gives the address of the page to go to.
 * @type {() => Promise<string>}
 */
export const signOut = () => call("sign-out", { ...post({}), signal: null });
