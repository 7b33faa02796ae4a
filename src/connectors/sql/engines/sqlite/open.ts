import { statSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { explaining } from "../../schema/names.ts";
import { Marks } from "../contract/commit-tokens.ts";
import { withFile } from "../file-turns.ts";
import type { Open, Session, SessionContext } from "../session.ts";
import { sqliteBulk } from "./bulk.ts";
import { sqliteCatalog } from "./catalog.ts";
import { sqliteDialect } from "./dialect.ts";
import { guarded, SqliteDriver } from "./driver.ts";
import { sqliteEditor } from "./editor.ts";
import { sqliteTypes } from "./types.ts";
import { findVirtualTables } from "./virtual.ts";

async function begin(database: DatabaseSync, context: SessionContext): Promise<Session> {
  const { intent, io } = context;
  const driver = new SqliteDriver(database, context);
  const reading = intent.use === "read" || io.dryRun;
  if (!reading) await driver.patiently("pragma cache_size = -65536");
  if (intent.use === "read") driver.exec("pragma query_only = on");
  await driver.patiently(reading ? "begin" : "begin immediate");
  await driver.patiently("select count(*) from sqlite_schema");
  driver.virtual = findVirtualTables(driver);
  const catalog = sqliteCatalog(driver);
  return {
    ...context,
    engine: "sqlite",
    capabilities: { foldsCase: true, unsignedZero: true },
    driver,
    catalog,
    dialect: sqliteDialect,
    types: sqliteTypes,
    bulk: sqliteBulk(driver),
    editor: sqliteEditor(driver),
    tokens: new Marks(driver, sqliteDialect, catalog.takenNames),
  };
}

export const open: Open = (context, use) => {
  const { location, intent } = context;
  const opening = `cannot open ${location.label}`;
  const options = {
    enableForeignKeyConstraints: !intent.unchecked,
    // A source's checks and a target's triggers may have text in double quotes. A write runs no SQL of the user's.
    enableDoubleQuotedStringLiterals: intent.use === "write",
  };
  const run = async (path = ":memory:"): ReturnType<typeof use> => {
    // Opened for writing even to read, since only then can SQLite undo what a killed writer left half done.
    using database = await explaining(opening, async () => guarded(() => new DatabaseSync(path, options)));
    return await use(await explaining(opening, () => begin(database, context)));
  };
  return withFile(context, run, (path) => statSync(path).size === 0);
};
