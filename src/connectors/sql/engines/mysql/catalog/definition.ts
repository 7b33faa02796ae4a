import { isUtf8 } from "node:buffer";
import type { TableName } from "../../../schema/model.ts";
import { kindAmong } from "../connect/errors.ts";
import type { MysqlDriver } from "../driver.ts";

// information_schema garbles expressions that are not ASCII, lacks an index's parser, and in MariaDB hides a foreign
// key's actions from a user who may only read. SHOW CREATE TABLE has all of these, when it is asked for as bytes.

/** A CREATE TABLE statement as words. A word is a keyword, a name or a literal, with any parentheses that touch it. */
export interface Definition {
  /** What follows each column's name. */
  columns: Map<string, string[]>;
  /** The indexes and constraints. */
  others: string[][];
  options: string[];
}

const TOKEN = /`(?:[^`]|``)*`|'(?:[^'\\]|\\.|'')*'|\/\*M?!\d+|\*\/|[^`'(), \n*]+|./gs;

export const unescaped = (text: string): string =>
  text.replace(/\\(.)/gs, (_, letter) => ({ n: "\n", r: "\r", t: "\t", 0: "\0", Z: "\x1a" })[letter as "n"] ?? letter);

/** The text of a literal as the server prints it. */
export const textOfLiteral = (literal: string): string =>
  literal.slice(1, -1).replace(/\\.|''/gs, (pair) => (pair === "''" ? "'" : unescaped(pair)));

export const nameOf = (word: string): string => word.slice(1, -1).replaceAll("``", "`");

/** The quoted names in some SQL. */
export const namesIn = (sql: string): string[] =>
  (sql.match(TOKEN) ?? []).filter((token) => token[0] === "`").map(nameOf);

/** Splits SQL at the commas and spaces that are outside parentheses and quotes, and opens its version comments. */
function wordsOf(sql: string): string[][] {
  const items = [[""]];
  let depth = 0;
  for (const token of sql.match(TOKEN) ?? []) {
    const words = items.at(-1)!;
    if (/^(\/\*M?!\d+|\*\/)$/.test(token)) continue;
    if (depth === 0 && token === ",") items.push([""]);
    else if (depth === 0 && /^[ \n]$/.test(token)) words.push("");
    else words[words.length - 1] += token;
    depth += Number(token === "(") - Number(token === ")");
  }
  return items.map((words) => words.filter(Boolean));
}

/** The statement as text, in which a literal that is not UTF-8 is spelled in hex digits. */
function decoded(bytes: Buffer): string {
  const spell = (token: string): string =>
    token[0] !== "'" || isUtf8(Buffer.from(token, "latin1"))
      ? token
      : ` x'${Buffer.from(textOfLiteral(token), "latin1").toString("hex")}'`;
  return Buffer.from(bytes.toString("latin1").replace(TOKEN, spell), "latin1").toString();
}

function parse(sql: string): Definition {
  const [, , , body = "", ...options] = wordsOf(sql).flat();
  const items = wordsOf(body.slice(1, -1));
  const columns = items.filter(([first]) => first![0] === "`");
  return {
    columns: new Map(columns.map(([name, ...words]) => [nameOf(name!), words])),
    others: items.filter(([first]) => first![0] !== "`"),
    options,
  };
}

/** Undefined if the user has privileges only on some of the table's columns, and so may not see it. */
async function showCreate(driver: MysqlDriver, { sql }: TableName): Promise<Definition | undefined> {
  await driver.run("set character_set_results = binary");
  try {
    const [row] = await driver.send<Buffer[][]>(`show create table ${sql}`, { typeCast: false });
    return parse(decoded(row![1]!));
  } catch (error) {
    if (kindAmong(["tableDenied"], error)) return undefined;
    throw error;
  } finally {
    await driver.run("set character_set_results = utf8mb4");
  }
}

export function definitionsOf(driver: MysqlDriver): (table: TableName) => Promise<Definition | undefined> {
  const known: Record<string, Promise<Definition | undefined>> = {};
  return (table) => (known[table.sql] ??= showCreate(driver, table));
}

/** The word that follows a keyword. */
export function after(words: readonly string[], keyword: string): string | undefined {
  return words.includes(keyword) ? words[words.indexOf(keyword) + 1] : undefined;
}
