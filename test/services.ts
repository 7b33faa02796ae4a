import { parseLocation } from "../src/connectors/parse-location.ts";
import { allRows } from "../src/staging/read-rows.ts";
import { testIo } from "./io.ts";
import { testStaging } from "./staging.ts";

/** Calls a connector without the engine. The rows to write are a DuckDB query, or a `Source`. */
export function driving(connector) {
  const staging = testStaging();
  const newIo = (settings) => testIo(staging, settings);
  const sourceOf = (rows) => (typeof rows === "string" ? { table: () => staging.select(rows) } : rows);
  return {
    staging,
    newIo,
    async read(location, options = {}, io = newIo()) {
      const source = await connector.read(parseLocation(location), options, io);
      return source.value ?? allRows(staging, await staging.stage(await source.table()));
    },
    async write(rows, location, options = {}, io = newIo()) {
      const { written } = await connector.write(sourceOf(rows), parseLocation(location), options, io);
      return written[0];
    },
    check: (location, use, options = {}, io = newIo()) => connector.check(parseLocation(location), use, options, io),
    version: (location, options = {}) => connector.version(parseLocation(location), options, newIo()),
  };
}

/** What a promise fails with. */
export const failureOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("it did not fail")),
    (error) => error,
  );
