import { KirkeError } from "../../../common/error.ts";
import type { WriteRequest } from "../../../formats/contract.ts";
import type { Table } from "../../../staging/table.ts";
import { emptyTable } from "../../../staging/table-writer.ts";
import type { ConnectorContext, WriteResult } from "../../connector.ts";
import type { Location } from "../../location.ts";
import { buildTables } from "../copy/build-tables.ts";
import type { ParallelReader } from "../copy/parallel-load.ts";
import { intentOf, withSession } from "../engines/open.ts";
import { commitWrite, type Session } from "../engines/session.ts";
import { modeOf } from "../modes/modes.ts";
import { parentsFirst } from "../schema/foreign-keys.ts";
import {
  type ColumnDef,
  type Extra,
  type ForeignKey,
  logicalColumn,
  type TableDef,
  type TableInput,
} from "../schema/model.ts";
import { explaining, named, namesOf, unknownName } from "../schema/names.ts";
import { carryKeys } from "./carry-keys.ts";
import { assignConversions } from "./convert-option.ts";
import { writeExistingTable } from "./existing-table.ts";
import { findTargets } from "./find-targets.ts";
import { alterTable } from "./schema-change.ts";
import { changeSchema, hasRows, onTable, stageInput, type TableWrite } from "./table-write.ts";
import { planTriggers } from "./triggers.ts";

/** What a write knows of the database that its rows are being read from. */
export interface SourceDatabase {
  /** Set in a copy of the whole database. */
  whole?: {
    /** The objects that are made before any table, such as sequences. */
    objects: readonly Extra[];
    /** The tables that the user has asked to leave out. */
    leftOut: readonly string[];
    parallel?: ParallelReader;
  };
  /** Called before anything is locked or changed, if these tables of the target are there already. */
  beforeChanging?(target: Session, defs: readonly TableDef[], keys: readonly ForeignKey[]): Promise<void>;
}

async function returnedRows({ session, def, stored, options, input }: TableWrite): Promise<Table> {
  if (!def) return emptyTable();
  const wanted = options.returning === true ? namesOf(def.columns) : (options.returning as readonly string[]);
  const columns = wanted.map((name) => {
    const column = named(def.columns, name);
    if (column) return column;
    throw unknownName(`"${input.name}" has no column "${name}" to return`, name, def.columns);
  });
  if (!stored) return emptyTable(columns.map(logicalColumn));
  const query = `select ${session.dialect.list(namesOf(columns), "t.")} ${stored}`;
  return session.io.staging.stage(await session.bulk.read({ query, params: [], io: session.io }));
}

/** Which of the target's own foreign keys cannot stay in force while the tables are written in this order. */
async function keysToSuspend(writes: readonly TableWrite[], keys: readonly ForeignKey[]): Promise<ForeignKey[]> {
  const { session, mode } = writes[0]!;
  const suspend: ForeignKey[] = [];
  const place = new Map(writes.map(({ target }, at) => [target.name, at]));
  for (const key of keys) {
    const [child, parent] = [place.get(key.table.name), place.get(key.parent.name)];
    if (parent === undefined) continue;
    const breaks =
      child === undefined
        ? mode.events.includes("delete") && (await hasRows(session, key.table))
        : child < parent || (child === parent && !session.capabilities.checksKeysPerStatement);
    if (breaks) suspend.push(key);
  }
  return suspend;
}

/** The steps of a write, which are the same for every mode and engine. */
async function writeAndCommit(writes: readonly TableWrite[], source: SourceDatabase): Promise<WriteResult> {
  const { session, options, mode, part } = writes[0]!;
  const { catalog, editor, tokens, io, location } = session;
  const onAll = <T>(work: () => Promise<T>): Promise<T> => explaining(`cannot write to ${location.label}`, work);
  const byName = new Map(writes.map((write) => [write.target.name, write]));

  // 1. Check, and order the tables by their foreign keys.
  if (part !== undefined && options.returning) throw new KirkeError("usage", "returning takes a write of one table");
  assignConversions(writes);
  await mode.check?.(writes.filter(({ isNew }) => !isNew));
  const defs = writes.flatMap(({ def }) => def ?? []);
  const deletes = mode.events.includes("delete");
  // Other tables can refer to a column that is updated only if it is in a key besides the one that rows are matched by.
  const rekeys = mode.events.includes("update") && defs.some(({ indexes }) => indexes.length > 1 || options.key);
  const keys = defs.length > 0 ? await catalog.foreignKeys(defs, deletes || rekeys) : [];
  if (defs.length > 0) await source.beforeChanging?.(session, defs, keys);
  carryKeys(writes);
  const carried = writes.flatMap(({ carriedKeys }) => carriedKeys.map(({ key }) => key));
  const ordered = parentsFirst([...byName.keys()], [...keys, ...carried]).map((name) => byName.get(name)!);
  const existing = ordered.filter(({ isNew }) => !isNew);
  const { targetTriggers = source.whole ? "off" : "fire" } = options;
  const triggers = await planTriggers(existing, targetTriggers === "fire");
  if (!io.dryRun && mode.needsCommitToken(io)) await tokens.expect();

  // 2. Change the schema. An engine may commit at each change, so all come before any row of an existing table is touched.
  const create = await buildTables(ordered, source);
  for (const write of existing) await onTable(write, () => alterTable(write));

  // 3. Write to the existing tables, with the triggers and keys that would be in the way out of force.
  const suspend = io.dryRun ? [] : await keysToSuspend(ordered, keys);
  const all = io.dryRun ? [] : [...create, ...keys.filter(({ table }) => deletes || byName.has(table.name))];
  await onAll(triggers.off);
  const restoreKeys = await onAll(() =>
    editor.holdKeys({ create, suspend, all }, (key, sql) =>
      changeSchema(byName.get(key.table.name) ?? writes[0]!, sql),
    ),
  );
  const inForce = keys.filter((key) => !suspend.includes(key));
  const numbered = new Map<TableWrite, ColumnDef[]>();
  // A server may refuse to change a table without transactions once the transaction has changed another.
  const { first, rest } = Object.groupBy(existing, ({ def }) => (def!.unsafe ? "first" : "rest"));
  for (const group of [first, rest].filter((writes) => writes !== undefined)) {
    await onAll(async () => mode.clear?.(group, inForce, source.whole?.leftOut ?? []));
    for (const write of group) {
      write.inbound = keys.filter(({ table, parent }) => parent.name === write.target.name && !byName.has(table.name));
      numbered.set(write, await onTable(write, () => writeExistingTable(write)));
    }
  }
  await onAll(restoreKeys);
  await onAll(triggers.on);

  // 4. Commit. Counters move last, since a rollback may not take that back.
  const returned = options.returning ? await returnedRows(writes[0]!) : undefined;
  if (io.dryRun) return { written: writes.map(({ written, preview }) => ({ ...written, preview })), returned };
  for (const [write, columns] of numbered) await onTable(write, () => editor.advance(write.def!, columns));
  await onAll(() => commitWrite(session));
  return { written: writes.map(({ written }) => written), returned };
}

/** Opens the target, writes one or more tables in one transaction, and commits it. */
export async function writeTables(
  location: Location,
  inputs: readonly TableInput[],
  options: WriteRequest,
  io: ConnectorContext,
  source: SourceDatabase = {},
): Promise<WriteResult> {
  if (location.descriptor.capabilities.stagesBeforeWrite) for (const input of inputs) await stageInput(input, io);
  const whole = source.whole !== undefined;
  const related = whole || (inputs.length > 1 && inputs.some(({ like }) => like?.foreignKeys?.length));
  const unchecked = related || modeOf(options.mode).events.includes("delete");
  return withSession(location, { ...intentOf(options, "write"), unchecked }, io, async (session) =>
    writeAndCommit(await findTargets(session, inputs, options, whole), source),
  );
}
