import { deepStrictEqual } from "node:assert";
import { existsSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";
import { inFolder } from "./workspace.ts";

const connection = await (await DuckDBInstance.create()).connect();

export async function duck(sql: string): Promise<string[][]> {
  return (await connection.runAndReadAll(sql)).getRows().map((row) => row.map(String));
}

type Columns = [name: string, type: string, value: string][];

const common: Columns = [
  ["id", "bigint", "i"],
  ["email", "text", "'User.' || i || '@Example.com'"],
  ["amount", "decimal(10,2)", "hash(i + 1) % 1000000 / 100"],
  ["qty", "integer", "hash(i + 2) % 100"],
];
const mixed: Columns = [
  ["name", "text", "'Customer ' || hash(i) % 100000"],
  ["country", "text", "['NO', 'SE', 'DE', 'US'][1 + i % 4]"],
  ["active", "boolean", "i % 3 = 0"],
  ["born", "date", "date '1960-01-01' + (hash(i) % 15000)::int"],
  ["created", "timestamp", "timestamp '2020-01-01' + to_seconds(i * 37)"],
];
const note = (value: string): Columns[number] => ["note", "text", value];
const shortNote = note("case when i % 7 > 0 then 'order note number ' || hash(i + 3) % 1000000 || ' is here' end");
const prose = (salt: number): string => `case when hash(i + ${salt}) % 5 < 3
  then repeat('Blåbær, "sånn" 東京 ' || i % 1000 || chr(10), (1 + hash(i - ${salt}) % 6)::int) || 'é' end`;
const fillers = [mixed[1]!, common[2]!, common[3]!, mixed[3]!, common[3]!];

/** Every shape has `id`, `email`, `amount`, `qty` and `note`, so that one function and one check serve them all. */
export const shapes: Record<string, { columns: Columns; scale: number }> = {
  mixed: { columns: [...common, ...mixed, shortNote], scale: 1 },
  wide: {
    columns: [
      ...common,
      shortNote,
      ...Array.from({ length: 195 }, (_, n): Columns[number] => [
        `c${n}`,
        fillers[n % 5]![1],
        fillers[n % 5]![2].replace(/\bi\b/, `(i + ${n})`),
      ]),
    ],
    scale: 1 / 10,
  },
  text: { columns: [...common, note(prose(3)), ["body", "text", prose(4)], ["extra", "text", prose(5)]], scale: 1 },
};

/** SQL that every engine here takes, for figures that change if a row or a checked value does. */
export function checksumSql(from: string, { length = "length", code = "ascii" } = {}): string {
  return `select count(*), sum(id), sum(${code}(email)), sum(round(amount * 100)), count(note), sum(${length}(note)) from ${from}`;
}

/** One shape at one size, in whatever formats are asked for. */
export class Data {
  readonly shape: string;
  readonly rows: number;
  readonly #columns: Columns;

  constructor(shape: string, rows: number) {
    const { columns, scale } = shapes[shape]!;
    this.shape = shape;
    this.rows = rows > 10_000 ? rows * scale : rows;
    this.#columns = columns;
  }

  /** A query of the rows. */
  get sql(): string {
    const list = this.#columns.map(([name, type, value]) => `cast(${value} as ${type}) as ${name}`);
    return `select ${list.join(", ")} from range(1, ${this.rows + 1}) t(i)`;
  }

  get names(): string[] {
    return this.#columns.map(([name]) => name);
  }

  /** The column list for a table made for the rows. */
  definition(rename: Record<string, string> = {}): string {
    return this.#columns.map(([name, type]) => `${name} ${rename[type] ?? type}`).join(", ");
  }

  /** The name of a file of the rows in the work folder. */
  async file(extension: string): Promise<string> {
    const name = `${this.shape}_${this.rows}.${extension}`;
    if (!existsSync(inFolder(name))) await duck(`copy (${this.sql}) to '${inFolder(name)}'`);
    return name;
  }

  /** Gives a function that throws unless a checksum is that of the rows, after `change` if there is one. */
  async expect(change = (from: string): string => from): Promise<(found: unknown[]) => void> {
    const [expected] = await duck(checksumSql(`(${change(this.sql)})`));
    return (found) => deepStrictEqual(found.map(Number), expected!.map(Number));
  }

  /** A check of a file that DuckDB reads. */
  async expectFile(name: string, change?: (from: string) => string): Promise<() => Promise<void>> {
    const matches = await this.expect(change);
    return async () => matches((await duck(checksumSql(`'${inFolder(name)}'`)))[0]!);
  }
}
