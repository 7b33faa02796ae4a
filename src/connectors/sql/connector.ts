import { statSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import type { Source } from "../../formats/contract.ts";
import { notRows } from "../../formats/not-rows.ts";
import type { Connector } from "../connector.ts";
import { statOf } from "../file/system.ts";
import { isLocal, type Location } from "../location.ts";
import { copyTable } from "./copy/copy-table.ts";
import { isMark } from "./engines/contract/commit-tokens.ts";
import { intentOf, withSession } from "./engines/open.ts";
import { commitWrite } from "./engines/session.ts";
import { checkParams } from "./read/read-table.ts";
import { holdReads, readTogether } from "./read/read-together.ts";
import type { TableInput } from "./schema/model.ts";
import { explaining } from "./schema/names.ts";
import { writeTables } from "./write/write-tables.ts";

const isMissingFile = (location: Location): boolean => isLocal(location) && !statOf(location.address);

/** A file admits one session at a time, so the rows are asked for before the target is opened. */
async function inputOf(location: Location, given: string | undefined, source: Source): Promise<TableInput> {
  const table = source.value === undefined ? await source.table() : undefined;
  const name = given ?? table?.definition?.name;
  if (!name) {
    throw new KirkeError("usage", `cannot write to ${location.label}: no table is named`, {
      hint: 'Give one, as in table: "users".',
    });
  }
  if (!table) throw notRows(name, source.value!);
  return { name, like: table.definition, table: async () => table };
}

export const sqlConnector: Connector = {
  async read(location, options, io) {
    const plain = options.query === undefined && !options.since;
    return {
      direct: plain ? { location, options, io } : undefined,
      table: async () => (await readTogether(location, [{ options, io }]))[0]!,
    };
  },

  readTogether,

  async write(source, location, options, io) {
    if (source.direct && options.table !== "") return copyTable(source.direct, location, options, io);
    return writeTables(location, [await inputOf(location, options.table, source)], options, io);
  },

  async writeTables(sources, location, options, io) {
    const inputs = await Array.fromAsync(Object.entries(sources), ([name, source]) => inputOf(location, name, source));
    return writeTables(location, inputs, options, io);
  },

  async execute(location, statements, options, io) {
    const params = checkParams(options.params);
    if (params.length > 0 && statements.length !== 1)
      throw new KirkeError("usage", "params are for a single statement");
    const target = location.label;
    if (io.dryRun) return { written: [{ target, rows: 0, preview: { statements: [...statements], samples: {} } }] };
    return withSession(location, intentOf(options, "execute"), io, async (session) => {
      await session.tokens.expect();
      let rows = 0;
      for (const [at, sql] of statements.entries()) {
        const which = statements.length > 1 ? `statement ${at + 1}` : "the SQL";
        rows += await explaining(`cannot run ${which} in ${target}`, () => session.driver.execute(sql, params));
      }
      await explaining(`cannot commit in ${target}`, () => commitWrite(session));
      return { written: [{ target, rows }] };
    });
  },

  async committed(location, token, options, io) {
    if (!token) return undefined;
    if (isMissingFile(location)) return false;
    // A session that writes waits for a writer that is still at work, and is never on a standby that lags.
    return withSession(location, intentOf(options, "write"), io, (session) => session.tokens.committed(token));
  },

  async forget(location, token, options, io) {
    if (!isMark(token) || isMissingFile(location)) return;
    await withSession(location, intentOf(options, "write"), io, async (session) => {
      await session.tokens.forget(token);
      await session.driver.commit();
    });
  },

  async check(location, use, options, io) {
    if (use === "write" && isMissingFile(location)) return;
    await withSession(location, intentOf(options, "read"), io, async (session) => {
      if (use === "read" && options.table !== undefined) await holdReads(session, [{ options, io }]);
      else await session.catalog.tables();
    });
  },

  async version(location) {
    if (!isLocal(location)) return undefined;
    const stamps = ["", "-wal", ".wal"].map((suffix) =>
      statSync(location.address + suffix, { bigint: true, throwIfNoEntry: false }),
    );
    return (
      stamps[0] && stamps.map((stamp) => (stamp?.size ? `${stamp.ino}:${stamp.size}:${stamp.mtimeNs}` : "")).join(" ")
    );
  },
};
