import { KirkeError } from "../../graph/error.ts";
import { type Conversion, convert, isBase64 } from "../../staging/convert.ts";
import { quoteName, quoteText } from "../../staging/quote.ts";
import type { Staging } from "../../staging/staging.ts";
import { type Column, selectList, type Table } from "../../staging/table.ts";
import { jsonOf, textOf } from "../../staging/text.ts";
import { isNumeric, someLeaf, typeInfo } from "../../staging/types.ts";
import type { Io } from "../connector.ts";
import { type ColumnDef, type NativeType, originOf } from "./model.ts";

/** A column's values as a target's type takes them. `type` is the DuckDB type of `value`. */
export interface Fitted extends Conversion, Pick<Column, "type" | "form"> {}

/** `fitted`, and exact only where each of `checks` is true or NULL as well. */
export function checked(fitted: Fitted, ...checks: (string | false | undefined)[]): Fitted {
  const all = [fitted.exact, ...checks.map((check) => check && `coalesce(${check}, true)`)].filter(Boolean);
  return { ...fitted, exact: all.join(" and ") || undefined };
}

/** DuckDB prints 2 as `2.0` where its column has fractions too, which would be another code in a text column. */
export const floatText = (reference: string, type: string): string =>
  `regexp_replace(${textOf(reference, type)}, '\\.0$', '')`;

/** For a column of bytes: text from a file or a task that could be base64 might stand for two different values. */
export function plainlyText(reference: string, column: Column, { holds }: NativeType): string | false {
  return (
    holds === "BLOB" &&
    column.type === "VARCHAR" &&
    !originOf(column) &&
    `(${reference} = '' or not ${isBase64(reference)})`
  );
}

function fitNumeral(
  reference: string,
  column: Column,
  { precision, scale = 0 }: NonNullable<NativeType["numeral"]>,
): Fitted {
  const text = column.type === "BOOLEAN" ? `${reference}::INTEGER::VARCHAR` : textOf(reference, column.type);
  const fitted = { value: text, type: "VARCHAR" };
  if (precision === undefined) {
    const numeral = "(?i)-?((0|[1-9]\\d*)(\\.\\d*)?|\\.\\d+)(e[-+]?\\d+)?|nan|-?inf(inity)?";
    return checked(fitted, !isNumeric(column.type) && `regexp_full_match(${text}, '${numeral}')`);
  }
  const zeros = "0".repeat(Math.max(0, -scale));
  const digits = `-?(0|([1-9]\\d*)?${zeros})(\\.\\d{0,${Math.max(0, scale)}}0*)?`;
  const whole = `length(regexp_extract(${text}, '^-?0*(\\d*)', 1)) <= ${precision - scale}`;
  // A double prints small and large values with an exponent, which DuckDB's widest decimal can spell out.
  const wide = convert(reference, column.type, `DECIMAL(38,${Math.min(Math.max(scale, 0), 30)})`);
  const plain = `(regexp_full_match(${text}, '${digits}') and ${text} <> '' and ${whole})`;
  return checked(fitted, typeInfo(column.type).kind === "float" ? `(${plain} or ${wide.exact})` : plain);
}

/** Converts a column to a database's type, and says which values that type would refuse, round or cut short. */
export function fitValue(reference: string, column: Column, type: NativeType): Fitted {
  const origin = originOf(column);
  if (origin?.printed && origin.engine === type.engine && origin.type === type.type) {
    return { value: reference, type: "VARCHAR" };
  }
  if (type.numeral) return fitNumeral(reference, column, type.numeral);
  // A database's JSON column stays JSON in a text column: its strings keep their quotes, and its null is not NULL.
  const document = origin?.holds === "JSON" && column.type === "JSON" && type.holds === "VARCHAR";
  const conversion = document
    ? { value: `cast(${reference} as VARCHAR)` }
    : type.holds === "VARCHAR" && typeInfo(column.type).kind === "float"
      ? { value: floatText(reference, column.type) }
      : convert(reference, column.type, type.holds);
  const fitted = { ...conversion, type: type.holds };
  const { value } = fitted;
  const { length, bytes, digits, range, members, item } = type;
  const each = item && fitValue("kirke_item", { name: "", type: item.holds }, item).exact;
  const size = type.holds === "BLOB" ? "octet_length" : "strlen";
  return checked(
    fitted,
    plainlyText(reference, column, type),
    length !== undefined && `(strlen(${value}) <= ${length} or length(${value}) <= ${length})`,
    bytes !== undefined && `${size}(${value}) <= ${bytes}`,
    digits !== undefined && digits < 6 && `microsecond(${value}) % ${10 ** (6 - digits)} = 0`,
    range && `${value} between ${range.map((end) => `cast('${end}' as ${type.holds})`).join(" and ")}`,
    members && `list_contains([${members.map(quoteText)}]::VARCHAR[], ${value})`,
    each && `len(list_filter(${value}, lambda kirke_item: not (${each}))) = 0`,
    type.engine === "postgres" && type.holds === "VARCHAR" && `not contains(${value}, chr(0))`,
  );
}

/** One column on its way into one of a table's. */
export interface Route {
  column: Column;
  target: ColumnDef;
  fitted: Fitted;
  /** NULL is refused. */
  required: boolean;
}

function conditionOf({ column, fitted, required }: Route): string | undefined {
  const present = required && `(${fitted.exact ? fitted.value : quoteName(column.name)}) is not null`;
  return [fitted.exact, present].filter(Boolean).join(" and ") || undefined;
}

const REFUSED = "kirke: a value does not fit";

export const isRefusal = (error: unknown): boolean => error instanceof KirkeError && error.message.includes(REFUSED);

/** The rows as the target's columns. A scan fails, with an error that `isRefusal` knows, on a value that does not fit. */
export function fittedTable(table: Table, routes: readonly Route[]): Table {
  const list = routes.map((route, index) => {
    const condition = conditionOf(route);
    const { value } = route.fitted;
    return `${condition ? `case when ${condition} then ${value} else error('${REFUSED}') end` : value} as c${index}`;
  });
  // A server reads a file's own text as DuckDB does, as long as no value has to be spelled in another way.
  const plain = routes.every(({ column, fitted, target }) => {
    if (someLeaf(column.type, (leaf) => leaf !== column.type || leaf === "BLOB")) return false;
    return column.type === fitted.type || (isNumeric(column.type) && (isNumeric(fitted.type) || target.type.numeral));
  });
  return {
    columns: routes.map(({ fitted: { type, form } }, index) => ({ name: `c${index}`, type, form })),
    sql: `select ${list.join(", ")} from (${table.sql})`,
    count: table.count,
    verbatim: plain && routes.length === table.columns.length ? table.verbatim : undefined,
  };
}

/** The first value of a column that its target cannot hold. */
export interface Misfit {
  route: Route;
  row: number;
  /** Null if the value is. */
  text: string | null;
}

const numbered = (table: Table): string => `(select row_number() over () as kirke_row, * from (${table.sql}))`;

/** Scans a proven table for the columns that do not fit, and gives them in the order of their first such row. */
export async function findMisfits(staging: Staging, table: Table, routes: readonly Route[]): Promise<Misfit[]> {
  const doubtful = routes.filter(conditionOf);
  if (doubtful.length === 0) return [];
  const list = doubtful.map((route) => {
    const filter = `filter (not (${conditionOf(route)}))`;
    const text = `left(${textOf(quoteName(route.column.name), route.column.type)}, 200)`;
    return `(min(kirke_row) ${filter})::VARCHAR, arg_min_null(${text}, kirke_row) ${filter}`;
  });
  const [found] = await staging.texts(`select ${list.join(", ")} from ${numbered(table)}`);
  return doubtful
    .map((route, index) => ({ route, row: Number(found![index * 2]), text: found![index * 2 + 1] ?? null }))
    .filter(({ row }) => row > 0)
    .sort((a, b) => a.row - b.row);
}

function reasonOf({ type }: ColumnDef, text: string | null): string {
  if (text === null) return "NULL is not allowed in it";
  if (type.engine === "postgres" && text.includes("\0")) return "Postgres cannot store a NUL character in text";
  const shown = JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
  return `${type.type || "the column"} cannot hold ${shown} exactly`;
}

export function misfitError({ route, row, text }: Misfit): KirkeError {
  const column = route.column.name;
  return new KirkeError("data", `row ${row}, column "${column}": ${reasonOf(route.target, text)}`, {
    row,
    column,
    hint: 'Change the value or the column, or set such rows aside with onError: "skip".',
  });
}

/** Sends the rows that do not fit to the rejects, and gives the rest. */
export async function withoutMisfits(io: Io, given: Table, routes: readonly Route[]): Promise<Table> {
  const table = await io.staging.stage(given);
  const doubtful = routes.filter(conditionOf);
  const first = doubtful.map((route, index) => `when not (${conditionOf(route)}) then '${index}'`).join(" ");
  const texts = doubtful.map(({ column }) => textOf(quoteName(column.name), column.type));
  const members = table.columns.map(
    ({ name, type }) =>
      `${quoteText(`${JSON.stringify(name)}:`)} || coalesce(${jsonOf(quoteName(name), type)}, 'null')`,
  );
  const bad = io.staging.tableName();
  const count = await io.staging.run(
    `create table ${bad} as select kirke_row::VARCHAR, case ${first} end as kirke_at,
       [${texts.join(", ")}][kirke_at::INTEGER + 1], '{' || concat_ws(',', ${members.join(", ")}) || '}'
     from ${numbered(table)} where kirke_at is not null`,
  );
  for (let offset = 0; offset < count; offset += 10_000) {
    const page = await io.staging.texts(`from ${bad} where rowid >= ${offset} and rowid < ${offset + 10_000}`);
    await io.reject!(
      page.map(([row, at, text, item]) => {
        const { column, target } = doubtful[Number(at)]!;
        return { reason: reasonOf(target, text ?? null), item: item!, line: Number(row), column: column.name };
      }),
    );
  }
  const good = doubtful.map(conditionOf).join(" and ");
  const sql = `select ${selectList(table.columns)} from (${table.sql}) where ${good}`;
  return { columns: table.columns, sql, count: table.count - count };
}
