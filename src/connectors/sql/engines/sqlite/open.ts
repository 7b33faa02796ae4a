import { statSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { explaining } from "../../schema/names.ts";
import { withFile } from "../file-turns.ts";
import type { Open } from "../session.ts";
import { guarded } from "./driver.ts";
import { SqliteSession } from "./session.ts";

export const open: Open = (location, intent, io, use) => {
  const reading = intent.use === "read" || io.dryRun;
  const run = async (path = ":memory:"): ReturnType<typeof use> => {
    let database: DatabaseSync | undefined;
    try {
      const session = await explaining(`cannot open ${location.label}`, async () => {
        // Opened for writing even to read, since only then can SQLite undo what a killed writer left half done.
        const options = {
          enableForeignKeyConstraints: !intent.unchecked,
          // A source's checks and a target's triggers may have text in double quotes. A write runs no SQL of the user's.
          enableDoubleQuotedStringLiterals: intent.use === "write",
        };
        database = guarded(() => new DatabaseSync(path, options));
        const session = new SqliteSession(location, intent, io, database);
        if (!reading) await session.patiently("pragma cache_size = -65536");
        if (intent.use === "read") database.exec("pragma query_only = on");
        await session.patiently(reading ? "begin" : "begin immediate");
        await session.patiently("select count(*) from sqlite_schema");
        return session;
      });
      return await use(session);
    } finally {
      database?.close();
    }
  };
  return withFile(location, intent, io, run, (path) => statSync(path).size === 0);
};
