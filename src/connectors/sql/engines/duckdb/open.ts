import { quoteText } from "../../../../staging/quote.ts";
import { Staging } from "../../../../staging/staging.ts";
import { explaining } from "../../schema/names.ts";
import { withFile } from "../file-turns.ts";
import type { Open } from "../session.ts";
import { DuckdbSession } from "./session.ts";

export const open: Open = (location, intent, io, use) => {
  let session: DuckdbSession | undefined;
  const run = async (path: string | undefined): ReturnType<typeof use> => {
    const { database } = io.staging;
    const alias = database.newName();
    const options = path ? ` (type duckdb${intent.use === "read" || io.dryRun ? ", read_only" : ""})` : "";
    // Neither step may be cut short by an abort, or the file would stay attached.
    const steady = new Staging(database);
    await explaining(`cannot open ${location.label}`, () =>
      steady.run(`attach ${quoteText(path ?? ":memory:")} as ${alias}${options}`),
    );
    try {
      return await io.staging.session(async (staging) => {
        await staging.run(`set search_path = '${alias}.main${intent.use === "write" ? ",memory.main" : ""}'; begin`);
        session = new DuckdbSession(location, intent, io, staging);
        return use(session);
      });
    } finally {
      await steady.run(`detach ${alias}`);
    }
  };
  return withFile(location, intent, io, run, () => !session?.done);
};
