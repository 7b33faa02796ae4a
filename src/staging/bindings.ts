/** DuckDB's C API. It is there once a `Database` has opened, so that a run with no table never loads the library. */
export let duckdb: typeof import("@duckdb/node-bindings");

export async function loadDuckDb(): Promise<void> {
  duckdb ??= (await import("@duckdb/node-bindings")).default;
}

export const CHUNK_ROWS = 2048;
