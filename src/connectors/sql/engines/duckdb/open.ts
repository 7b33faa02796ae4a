import { messageOf } from "../../../../common/error.ts";
import { quoteText } from "../../../../common/quote.ts";
import { retry } from "../../../../common/retry.ts";
import { Staging } from "../../../../staging/staging.ts";
import { explaining, namesOf } from "../../schema/names.ts";
import { Marks } from "../contract/commit-tokens.ts";
import { standardTypes } from "../contract/types.ts";
import { withFile } from "../file-turns.ts";
import type { Open } from "../session.ts";
import { duckdbBulk } from "./bulk.ts";
import { allTables, duckdbCatalog } from "./catalog.ts";
import { dialect, duckdbType } from "./dialect.ts";
import { DuckdbDriver } from "./driver.ts";
import { duckdbEditor } from "./editor.ts";

/** A detached file stays open until each transaction that listed its tables, such as one on another file, has ended. */
const STILL_HELD = /already attached by database "kirke_\d+"/;

export const open: Open = (context, use) => {
  const { location, intent, io } = context;
  let opened: DuckdbDriver | undefined;
  const run = async (path: string | undefined): ReturnType<typeof use> => {
    const { database } = io.staging;
    const alias = database.newName();
    const options = path ? ` (type duckdb${intent.use === "read" || io.dryRun ? ", read_only" : ""})` : "";
    // Neither step may be cut short by an abort, or the file would stay attached.
    const steady = new Staging(database);
    const attach = (): Promise<number> => steady.run(`attach ${quoteText(path ?? ":memory:")} as ${alias}${options}`);
    await explaining(`cannot open ${location.label}`, () =>
      retry(attach, { signal: io.signal, afterError: (error) => (STILL_HELD.test(messageOf(error)) ? 10 : undefined) }),
    );
    try {
      return await io.staging.session(async (staging) => {
        await staging.run(`set search_path = '${alias}.main${intent.use === "write" ? ",memory.main" : ""}'; begin`);
        const driver = new DuckdbDriver(io, staging);
        opened = driver;
        return use({
          engine: "duckdb",
          ...context,
          capabilities: { foldsCase: true, lacksSavepoints: true, omitsForeignKeys: true },
          driver,
          dialect,
          types: { ...standardTypes, typeFor: ({ type }) => duckdbType(type) },
          catalog: duckdbCatalog(driver),
          bulk: duckdbBulk(driver),
          editor: duckdbEditor(driver),
          tokens: new Marks(driver, dialect, async () => namesOf(await allTables(driver))),
        });
      });
    } finally {
      await steady.run(`detach ${alias}`);
    }
  };
  return withFile(context, run, () => !opened?.committed);
};
