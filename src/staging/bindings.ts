import duckdb from "@duckdb/node-bindings";

/** DuckDB's C API. Importing this loads the native library, so only modules that load on first use may do it. */
export { duckdb };

export const CHUNK_ROWS = 2048;
