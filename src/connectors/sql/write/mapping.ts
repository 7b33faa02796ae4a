import { KirkeError } from "../../../common/error.ts";
import { quoteName } from "../../../common/quote.ts";
import type { Conversion } from "../../../graph/database-options.ts";
import { type Ambiguity, isAmbiguous } from "../../../staging/ambiguous.ts";
import { storedText } from "../../../staging/source-text.ts";
import type { Table } from "../../../staging/table.ts";
import { isNested, isNumeric } from "../../../types/logical.ts";
import type { ConnectorContext } from "../../connector.ts";
import { checked, type Fitted } from "../schema/fit.ts";
import type { NativeType } from "../schema/model.ts";
import type { ColumnMatch, SchemaDiff } from "../schema/schema-diff.ts";
import { timeKind } from "../schema/time-types.ts";
import { conversionsFor, convertValues } from "./convert-option.ts";
import type { TableWrite } from "./table-write.ts";

/** One of the rows' columns on its way into one of a table's. */
export interface ColumnMapping extends ColumnMatch {
  fitted: Fitted;
  /** SQL that is true for a row whose value the target takes. Absent if that is every row. */
  accepts?: string;
  /** Text that could be read as this in two ways is refused. */
  ambiguity?: Ambiguity;
  /** What the `convert` option asks for, and SQL that is true where that can be done. */
  asked?: { conversion: Conversion; succeeds: string };
}

/** A type with a numeric name may hold any text, and still store a numeral as a number. */
const keepsText = (type: NativeType): boolean =>
  type.holds === "VARCHAR" && !type.numeral && !timeKind(type) && !/^(NUM|DEC|MONEY)/i.test(type.type);

/** A value that was read from a column of the target's own type goes back as it was stored, as it does in a stream. */
function asStored(
  { input }: TableWrite,
  rows: Table,
  { column, target }: ColumnMatch,
  isKey: boolean,
): Fitted | undefined {
  const { engine, type } = column.origin ?? {};
  // Rows of a query or a cursor match earlier loads by the usual spelling of their key.
  const same = (input.like || !isKey) && !input.reshaped && engine === target.type.engine && type === target.type.type;
  const value = same && storedText(rows, column);
  return value ? { value, type: "VARCHAR", exact: "true", origin: column.origin } : undefined;
}

/** Works out each column's conversion and checks. `key` has the target's columns that rows are matched by. */
export function mapColumns(write: TableWrite, rows: Table, { matched }: SchemaDiff, key: string[]): ColumnMapping[] {
  const { session, def, isNew } = write;
  const conversions = conversionsFor(write, rows.columns);
  return matched.flatMap((match) => {
    const { column, target } = match;
    if (target.generated) return [];
    const [reference, conversion] = [quoteName(column.name), conversions.get(column.name)];
    const isKey = key.includes(target.name);
    const given = conversion && convertValues(column, target.type, conversion);
    const value = given
      ? checked(session.types.fit(given.value, given.column, target.type), given.exact)
      : (asStored(write, rows, match, isKey) ?? session.types.fit(reference, column, target.type));
    // Ambiguous text may stay text, but a date in a key would miss its row even then.
    const ambiguity = keepsText(target.type) && !(isKey && column.ambiguity === "date") ? undefined : column.ambiguity;
    const fitted = checked(value, ambiguity && `not ${isAmbiguous(reference, ambiguity)}`);
    const fillsNull = !isNew && ((target.identity && !session.capabilities.identityRefusesNull) || def!.triggers);
    const present =
      (isKey || (target.required && !fillsNull)) && `(${fitted.exact ? fitted.value : reference}) is not null`;
    const accepts = [fitted.exact, present].filter(Boolean).join(" and ") || undefined;
    return { ...match, fitted, accepts, ambiguity, asked: given && { conversion, succeeds: given.exact ?? "true" } };
  });
}

const REFUSED = "kirke: a value does not fit";

export const isRefusal = (error: unknown): boolean => error instanceof KirkeError && error.message.includes(REFUSED);

/** The rows as the target's columns. A scan fails, with an error that `isRefusal` knows, on a value that does not fit. */
export function mappedTable(table: Table, mappings: readonly ColumnMapping[]): Table {
  const list = mappings.map(
    ({ accepts, fitted: { value } }, at) =>
      `${accepts ? `case when ${accepts} then ${value} else error('${REFUSED}') end` : value} as c${at}`,
  );
  // A server reads a file's own text as DuckDB does, as long as no value has to be spelled in another way.
  const plain = mappings.every(({ column, target: { type }, needsConversion, asked }) => {
    if (asked || isNested(column.type) || column.type === "BLOB") return false;
    return !needsConversion || (isNumeric(column.type) && (isNumeric(type.holds) || type.numeral));
  });
  return {
    columns: mappings.map(({ fitted: { type, form, origin } }, at) => ({ name: `c${at}`, type, form, origin })),
    sql: `select ${list.join(", ")} from (${table.sql})`,
    count: table.count,
    csvFile: plain && mappings.length === table.columns.length ? table.csvFile : undefined,
  };
}

/** Code that is used to a driver may pass `JSON.stringify(value)` where it means the value. Only staged rows are looked at. */
export async function noticeEncodedJson(io: ConnectorContext, table: Table, mappings: ColumnMapping[]): Promise<void> {
  for (const { column, target } of table.count === undefined ? [] : mappings) {
    if (column.type !== "VARCHAR" || column.text !== "string" || target.type.holds !== "JSON") continue;
    const text = quoteName(column.name);
    if (await io.staging.exists(`(${table.sql}) where left(${text}, 1) in ('{', '[') and json_valid(${text})`))
      io.notice(
        `"${column.name}" has strings that spell JSON, and they were stored as strings. To store what they spell, parse them first.`,
      );
  }
}
