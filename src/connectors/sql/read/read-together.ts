import { KirkeError } from "../../../common/error.ts";
import { type Table, transformed } from "../../../staging/table.ts";
import type { ConnectorContext, ReadRequest } from "../../connector.ts";
import type { Location } from "../../location.ts";
import { intentOf, withSession } from "../engines/open.ts";
import type { Session } from "../engines/session.ts";
import type { TableDef, TableName } from "../schema/model.ts";
import { named } from "../schema/names.ts";
import { checkParams, findTable, onlyTable, readSelection } from "./read-table.ts";

interface Read {
  options: ReadRequest;
  io: ConnectorContext;
  /** Learns of an error that is this read's own. */
  fail?(error: unknown): unknown;
}

/** The table that a read asks for, unless it has a query. With neither, that is the database's only table. */
function tableOf(
  session: Session,
  all: readonly TableName[],
  { table, query, params }: ReadRequest,
): TableName | undefined {
  if (query !== undefined && table !== undefined)
    throw new KirkeError("usage", "a read takes a table or a query, not both");
  if (query !== undefined) return undefined;
  if (params) throw new KirkeError("usage", "params are for a query, and this read has none");
  return table === undefined ? onlyTable(session, all) : findTable(session, all, table);
}

/** Holds the tables that these reads name, and gives each read's. A query alone holds its own. */
export async function holdReads(session: Session, reads: readonly Read[]): Promise<(TableName | undefined)[]> {
  const choose = (all: TableName[]): { tables: TableName[]; each: (TableName | undefined)[] } => {
    const each = reads.map(({ options, fail }) => {
      try {
        return tableOf(session, all, options);
      } catch (error) {
        throw fail?.(error) ?? error;
      }
    });
    return { each, tables: [...new Set(each.filter((table) => table !== undefined))] };
  };
  const isAlone = reads.length === 1 && reads[0]!.options.query !== undefined;
  return (isAlone ? choose([]) : await session.catalog.holdTables(choose)).each;
}

/** Tables with their foreign keys, as plain data that new tables can be planned from. */
export async function describeSources(
  { catalog, location }: Session,
  tables: readonly TableName[],
): Promise<TableDef[]> {
  const defs = await catalog.describe(tables);
  const keys = Map.groupBy(await catalog.foreignKeys(tables, false), ({ table }) => table.name);
  return defs.map((def) => ({ ...def, database: location.label, foreignKeys: keys.get(def.name) }));
}

async function readOne(session: Session, { options, io }: Read, table: TableDef | undefined): Promise<Table> {
  const { query, params, since, cursor } = options;
  if (!table) return readSelection(session, { query: query!.replace(/[\s;]+$/, ""), params: checkParams(params), io });
  const column = since && since.value !== null && named(table.columns, since.column);
  const rows = await readSelection(session, { table, since: column ? { column, value: since.value } : undefined, io });
  // A cursor gives a row again when it changes, so a table of such rows must not have the source's keys.
  return cursor === undefined ? transformed(rows, (one) => ({ ...one, definition: table })) : rows;
}

/** Reads tables and queries from one snapshot. The reads have the same login, `encoding` and `rowSecurity`. */
export function readTogether(location: Location, reads: readonly Read[]): Promise<Table[]> {
  const { options, io } = reads[0]!;
  return withSession(location, intentOf(options, "read"), io, async (session) => {
    const names = await holdReads(session, reads);
    const held = [...new Set(names.filter((name) => name !== undefined))];
    const defs = held.length > 0 ? await describeSources(session, held) : [];
    const tables: Table[] = [];
    // A query may run with the user's own settings, so the tables come first.
    for (const at of [...reads.keys()].sort((a, b) => Number(!names[a]) - Number(!names[b]))) {
      const read = reads[at]!;
      tables[at] = await readOne(session, read, names[at] && named(defs, names[at].name)).catch((error) =>
        Promise.reject(read.fail?.(error) ?? error),
      );
    }
    return tables;
  });
}
