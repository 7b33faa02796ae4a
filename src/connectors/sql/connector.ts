import { statSync } from "node:fs";
import { KirkeError } from "../../common/error.ts";
import type { Source } from "../../formats/contract.ts";
import { notRows } from "../../formats/not-rows.ts";
import type { Connector, TableRead } from "../connector.ts";
import { statOf } from "../file/system.ts";
import { isLocal, type Location } from "../location.ts";
import { isMark } from "./engines/contract/commit-tokens.ts";
import { intentOf, withSession } from "./engines/open.ts";
import { commitWrite } from "./engines/session.ts";
import { checkParams, detachedInputs, readSelection, selectionOf, tableInput } from "./read/read-table.ts";
import type { Input } from "./schema/model.ts";
import { explaining } from "./schema/names.ts";
import { checkMode, writeInputs } from "./write/write-inputs.ts";
import type { Plan } from "./write/write-tables.ts";

const isMissingFile = (location: Location): boolean => isLocal(location) && !statOf(location.address);

/** Opens the source of a write, and keeps it open for as long as `use` may need it. */
async function withDirectInput<T>(
  { location, options, io }: TableRead,
  to: Location,
  use: (input: Input, plan: Plan) => Promise<T>,
): Promise<T> {
  const outcome = await withSession(location, intentOf(options, "read"), io, async (source) => {
    const selection = await selectionOf(source, options);
    const table = "table" in selection ? selection.table : undefined!;
    if (isLocal(location)) return { input: (await detachedInputs(source, [table], false, to))[0] };
    const input = tableInput(source, table, false);
    const plan: Plan = {
      // The open read holds locks that a change to the same tables would wait on for ever.
      async beforeChanging(target, defs, keys) {
        const apart =
          keys.length === 0 && [table, ...defs].every(({ kind }) => kind === "table") && defs[0]!.name !== table.name;
        if (target.driver.identity !== source.driver.identity || apart) return;
        await input.table();
        input.stream = undefined;
        await source.driver.run("rollback");
      },
    };
    return { result: await use(input, plan) };
  });
  return "input" in outcome ? use(outcome.input!, {}) : outcome.result;
}

/** A file admits one session at a time, so the rows are asked for before the target is opened. */
async function inputOf(name: string, source: Source): Promise<Input> {
  if (source.value !== undefined) throw notRows(name, source.value);
  const table = await source.table();
  return { name, table: async () => table };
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
    checkMode(options);
    const { table } = options;
    if (source.direct && table !== "") {
      return withDirectInput(source.direct, location, (input, plan) =>
        writeInputs(location, [Object.assign(input, { name: table ?? input.name })], options, io, plan),
      );
    }
    if (!table)
      throw new KirkeError("usage", `cannot write to ${location.label}: no table is named`, {
        hint: 'Give one, as in table: "users".',
      });
    return writeInputs(location, [await inputOf(table, source)], options, io);
  },

  async writeTables(sources, location, options, io) {
    checkMode(options);
    const inputs: Input[] = [];
    for (const [name, source] of Object.entries(sources)) inputs.push(await inputOf(name, source));
    return writeInputs(location, inputs, options, io);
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
    if (use === "write") checkMode(options);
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
