import type { FieldPacket } from "mysql2";
import { KirkeError } from "../../../../../common/error.ts";
import { excerpt } from "../../../../../common/wording.ts";
import type { Blocks } from "../../../schema/model.ts";
import { quote } from "../dialect.ts";
import type { MysqlDriver } from "../driver.ts";
import { fieldType } from "../native-types.ts";

// The server converts a byte that a character set lacks to "?", with no warning. Latin-1 and Unicode have no such bytes.

export const isUnicode = (charset = "binary"): boolean => /^(utf|ucs|binary)/.test(charset);
export const hasGaps = (charset?: string): boolean => !isUnicode(charset) && !charset!.startsWith("latin1");

const convertedSql = (column: string): string => `cast(convert(${column} using utf8mb4) as binary)`;

function isUnmappedSql(column: string, charset: string): string {
  const back = `cast(convert(convert(${column} using utf8mb4) using ${charset}) as binary)`;
  return `(instr(${convertedSql(column)}, '?') and ${back} <> cast(${column} as binary))`;
}

/** A table's column as UTF-8, or else as it is stored, which is then refused unless that is UTF-8. */
export const checkedTextSql = (column: string, charset: string): string =>
  `if(${isUnmappedSql(column, charset)}, cast(${column} as binary), ${convertedSql(column)})`;

export interface Query {
  sql: string;
  params: unknown[];
  fields: FieldPacket[];
}

/** The names of a query's columns as a subquery. `around` puts that after a SELECT that ends in FROM. */
function asSubquery(
  { server }: MysqlDriver,
  { sql, fields }: Query,
): { names: string[]; around(select: string): string } {
  const own = fields.map(({ name }) => quote(name));
  const numbered = fields.map((_, at) => `c${at}`);
  if (server.version >= 80_000)
    return { names: numbered, around: (select) => `with kirke_rows (${numbered}) as (${sql}\n) ${select} kirke_rows` };
  // MySQL 5.7 can rename columns only by a union, and takes no union in parentheses.
  if (new Set(own.map((name) => name.toLowerCase())).size === own.length)
    return { names: own, around: (select) => `${select} (${sql}\n) as q` };
  const heading = `select ${numbered.map((name) => `null as ${name}`)} from dual where false`;
  return { names: numbered, around: (select) => `${select} (${heading} union all (${sql}\n)) as q` };
}

/** MariaDB's warnings that a conversion in the query itself made a "?". */
const CONVERSION_WARNINGS = ["1300", "1977"];

async function refuseUnmapped(driver: MysqlDriver, query: Query): Promise<void> {
  const warnings = driver.server.mariadb ? await driver.texts("show warnings") : [];
  const warning = warnings.find(([, code]) => CONVERSION_WARNINGS.includes(code!));
  if (warning)
    throw new KirkeError("data", `the server put "?" in place of text that it could not convert: ${warning[2]}`);
  const { names, around } = asSubquery(driver, query);
  const firstRow = async (list: string[], where: string): Promise<string[]> => {
    const sql = `${around(`select ${list} from`)} where ${where} limit 1`;
    return (await driver.send<string[][]>(sql, { values: query.params }))[0] ?? [];
  };
  const texts = [...names.keys()].filter((at) => fieldType(query.fields[at]!).type === "longtext");
  // A statement that cannot be a subquery, such as SHOW, gives the catalog's text, which is Unicode.
  const charsets = await firstRow(
    texts.map((at) => `charset(max(${names[at]}))`),
    "false",
  ).catch((error) => (error.code === "task" ? [] : Promise.reject(error)));
  for (const [index, charset] of charsets.entries()) {
    const [name, column] = [names[texts[index]!]!, query.fields[texts[index]!]!.name];
    const [text, hex] = hasGaps(charset)
      ? await firstRow([name, `left(hex(${name}), 60)`], isUnmappedSql(name, charset))
      : [];
    if (!text) continue;
    throw new KirkeError("data", `column "${column}": ${excerpt(text)} (0x${hex}) has bytes that ${charset} lacks`, {
      column,
      hint: "Read the table, which names the row and can skip it, or cast the column to binary.",
    });
  }
}

/** Passes a query's rows on. If they had a "?", it then asks the server whether one stood for a byte that was lost. */
export async function* checkedQueryText(driver: MysqlDriver, query: Query, blocks: Blocks): Blocks {
  let doubtful = false;
  for await (const block of blocks) {
    doubtful ||= block.bytes.includes("?");
    yield block;
  }
  if (doubtful) await refuseUnmapped(driver, query);
}
