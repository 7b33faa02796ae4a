import { statSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import type { Source, WriteRequest } from "../../formats/contract.ts";
import { notRows } from "../../formats/not-rows.ts";
import type { Connector, ConnectorContext, TableRead, WriteResult } from "../connector.ts";
import { statOf } from "../file/system.ts";
import { isLocal, type Location } from "../location.ts";
import { readThenWrite } from "./copy/source.ts";
import { isMark } from "./engines/contract/commit-tokens.ts";
import { intentOf, withSession } from "./engines/open.ts";
import { commitWrite } from "./engines/session.ts";
import { checkParams, detachedInputs, readSelection, selectionOf, tableInput } from "./read/read-table.ts";
import type { Input, TableDef } from "./schema/model.ts";
import { explaining } from "./schema/names.ts";
import { type SourceDatabase, writeTables } from "./write/write-tables.ts";

const isMissingFile = (location: Location): boolean => isLocal(location) && !statOf(location.address);

/** Copies one table with no staging, if the two engines allow that. */
function copyTable(from: TableRead, to: Location, options: WriteRequest, io: ConnectorContext): Promise<WriteResult> {
  return readThenWrite(from.location, intentOf(from.options, "read"), from.io, async (source) => {
    const { table } = (await selectionOf(source, from.options)) as { table: TableDef };
    const local = isLocal(from.location);
    const input = local ? (await detachedInputs(source, [table], false, to))[0]! : tableInput(source, table, false);
    input.name = options.table ?? input.name;
    // The open read holds locks that a change to the same tables would wait on for ever.
    const beforeChanging: SourceDatabase["beforeChanging"] = async ({ driver }, defs, keys) => {
      const apart =
        keys.length === 0 && [table, ...defs].every(({ kind }) => kind === "table") && defs[0]!.name !== table.name;
      if (local || driver.identity !== source.driver.identity || apart) return;
      await input.table();
      input.stream = undefined;
      await source.driver.run("rollback");
    };
    return () => writeTables(to, [input], options, io, { beforeChanging });
  });
}

/** A file admits one session at a time, so the rows are asked for before the target is opened. */
async function inputOf(name: string, source: Source): Promise<Input> {
  if (source.value !== undefined) throw notRows(name, source.value);
  const table = await source.table();
  return { name, like: table.definition, table: async () => table };
}

export const sqlConnector: Connector = {
  async read(location, options, io) {
    const plain = options.query === undefined && !options.since;
    return {
      direct: plain ? { location, options, io } : undefined,
      table: () =>
        withSession(location, intentOf(options, "read"), io, async (session) =>
          readSelection(session, await selectionOf(session, options)),
        ),
    };
  },

  async write(source, location, options, io) {
    const { table } = options;
    if (source.direct && table !== "") return copyTable(source.direct, location, options, io);
    if (!table)
      throw new KirkeError("usage", `cannot write to ${location.label}: no table is named`, {
        hint: 'Give one, as in table: "users".',
      });
    return writeTables(location, [await inputOf(table, source)], options, io);
  },

  async writeTables(sources, location, options, io) {
    const inputs: Input[] = [];
    for (const [name, source] of Object.entries(sources)) inputs.push(await inputOf(name, source));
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
      if (use === "read" && options.table !== undefined) await selectionOf(session, options);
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
