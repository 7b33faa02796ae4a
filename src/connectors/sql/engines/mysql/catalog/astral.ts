import type { ColumnDef, TableDef } from "../../../schema/model.ts";
import type { Texts } from "../../contract/driver.ts";
import { literal, quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { parseType } from "../native-types.ts";

// The catalog prints a character beyond U+FFFF, such as an emoji, as "?" in a default and in a label of an enum or a
// set. The true text comes from values: those of a temporary table with the same column, or else the table's own.

const mayBeAstral = ({ type }: ColumnDef): boolean => /^(utf8mb4|utf16|utf32|gb18030)/.test(type.collation ?? "");

/** Runs `use` on an empty table that has the column alone. Undefined if the user may not make one. */
async function withCopy<T>(
  driver: MysqlDriver,
  table: TableDef,
  column: string,
  use: (copy: string) => Promise<T>,
): Promise<T | undefined> {
  try {
    await driver.run(`create temporary table kirke_column select ${column} from ${table.sql} limit 0`);
  } catch {
    return undefined;
  }
  return use("kirke_column").finally(() => driver.run("drop temporary table kirke_column"));
}

async function restoreDefault(driver: MysqlDriver, table: TableDef, column: ColumnDef): Promise<void> {
  const name = quote(column.name);
  // DEFAULT() of a NOT NULL column needs a row.
  const query = `select default(${name}) from (select 1) as one left join ${table.sql} as t on true limit 1`;
  // MySQL 8 prints such a default as its bytes.
  const hex = column.type.collation!.startsWith("utf8") ? /^0x(.*)/.exec(column.default!.sql!)?.[1] : undefined;
  const value =
    (hex && Buffer.from(hex, "hex").toString()) ??
    (await driver.texts(query))[0]![0] ??
    (await withCopy(driver, table, name, async (copy) => {
      await driver.run(`insert into ${copy} values ()`);
      return (await driver.texts(`select ${name} from ${copy}`))[0]![0]!;
    }));
  column.default = value === undefined ? {} : { sql: literal(value), value };
}

async function restoreLabels(driver: MysqlDriver, table: TableDef, column: ColumnDef): Promise<void> {
  const { type, collation } = column.type;
  const [name, kind] = [quote(column.name), type.startsWith("set") ? "set" : "enum"];
  const printed = parseType(type.replace(/^set/, "enum")).members!;
  const numberOf = (at: number): bigint => (kind === "set" ? 1n << BigInt(at) : BigInt(at + 1));
  const valuesOf = (from: string): Promise<Texts[]> =>
    driver.texts(`select distinct cast(${name} as unsigned), ${name} from ${from} where ${name} is not null`);
  const rows =
    (await withCopy(driver, table, name, async (copy) => {
      await driver.run(`insert into ${copy} values ${printed.map((_, at) => `(${numberOf(at)})`)}`);
      return valuesOf(copy);
    })) ?? (await valuesOf(table.sql));
  const known = new Map<number, string>();
  for (const [number, text] of rows as [string, string][]) {
    const places = [...printed.keys()].filter((at) =>
      kind === "set" ? BigInt(number) & numberOf(at) : BigInt(number) === numberOf(at),
    );
    for (const [index, at] of places.entries()) known.set(at, kind === "set" ? text.split(",")[index]! : text);
  }
  const labels = printed.map((label, at) => known.get(at) ?? label);
  if (printed.some((label, at) => label.includes("?") && !known.has(at)))
    table.extras.push({ what: `any emoji in the unused labels of "${column.name}" (the catalog has "?" for one)` });
  const fallback = column.default?.value?.split(kind === "set" ? "," : /$^/) ?? [];
  const all = [...new Set([...labels, ...fallback.filter(Boolean)])];
  column.type = parseType(`${kind}(${all.map((label) => `'${label.replace(/['\\]/g, "$&$&")}'`)})`, collation);
}

/** Puts right the defaults and labels that may have lost a character. A write needs only the labels. */
export async function restoreAstral(driver: MysqlDriver, table: TableDef): Promise<void> {
  for (const column of table.columns.filter(mayBeAstral)) {
    if (driver.context.intent.use === "read" && /^(0x|'.*\?)/s.test(column.default?.sql ?? ""))
      await restoreDefault(driver, table, column);
    if (/^(enum|set)\(.*\?/s.test(column.type.type)) await restoreLabels(driver, table, column);
  }
}
