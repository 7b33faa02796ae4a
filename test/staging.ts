import { afterAll } from "vitest";
import { Database } from "../src/staging/database.ts";
import { Staging } from "../src/staging/staging.ts";

/** A DuckDB for one test file. */
export function testStaging(): Staging {
  const database = new Database();
  afterAll(() => database.close());
  return new Staging(database);
}
