import { quoteName } from "../common/quote.ts";
import type { NativeType, TableDef } from "../types/definition.ts";

export interface Column {
  /** Never empty, and unique in its table whatever the letter case: see `uniqueNames`. */
  name: string;
  /** The type as DuckDB's DESCRIBE spells it, such as `BIGINT`, `DECIMAL(12,2)`, `JSON` or `STRUCT(a VARCHAR)[]`. */
  type: string;
  /**
   * Absent if the type is declared: by the source, a schema or a query. A guessed type comes from the values so far,
   * and an unknown one stands in until there is a value.
   */
  certainty?: "guessed" | "unknown";
  /** The key that a file has for it, where that could not be its name. */
  key?: string;
  /** Set by a schema: no value is NULL, and a new table's column is NOT NULL. */
  required?: boolean;
  /** Set by a schema: the one form that every value takes in TypeScript. */
  form?: "bigint" | "decimal";
  /** The source's own type, which a target that has it restores if it holds the values. It lasts while name and type do. */
  origin?: NativeType;
  /**
   * How its file writes values, where that is not the usual way. Unpadded numbers have no zeros at the end of their
   * fraction (`4` and `4.6`), and spaced timestamps have a space, not a `T`, after the date.
   */
  notation?: "unpadded" | "spaced";
  /**
   * What its text is known to be. A string comes from JSON or TypeScript, and is never the source text of JSON. A cell
   * comes from a format that has nothing but text for a nested value. See `jsonSource`.
   */
  text?: "string" | "cell";
  /** It stayed text because its values can be read in two ways, as 04/03/2024 and 1.500 can. */
  ambiguity?: "date" | "number";
}

/** A typed column whose values were text in their file. */
export interface ColumnSpelling {
  name: string;
  /** The companion column with that text. Where it is absent or NULL, the text is the value's `spelledText`. */
  companion?: string;
  /** The pattern of the text, if that follows a local convention, as `25/03/2024` and `1.234,5` do. */
  local?: string;
  /** The text is a database's and not a file's. Only a column of the same engine and type takes it: see `storedText`. */
  stored?: boolean;
}

/** All that is known of a table besides its rows. It is plain JSON, and staging and saving keep all of it. */
export interface TableMetadata {
  /** Empty when rows of no known shape never came. */
  columns: readonly Column[];
  /** The one column holds items that were not objects, such as numbers. */
  scalar?: boolean;
  /** The one row was a document that was not a list, and is written back as one. */
  document?: boolean;
  /** Each row was a document of a YAML stream, and is written back as one. */
  documentPerRow?: boolean;
  /** The database table that these rows are from, with its keys, constraints and defaults. New rows have none. */
  definition?: TableDef;
  /** Some integer key came in an object that did not say where it belongs, so it was placed by `restoreKeyOrder`. */
  unordered?: true;
  spellings?: readonly ColumnSpelling[];
  /**
   * A column cannot tell an absent key from null. So where rows differ in their keys, or in the order of them, a
   * companion column holds each row's JSON text or, once a step has changed its values, a list of its keys.
   */
  record?: { companion: string; holds: "text" | "keys" };
}

/** What `text` is for a column of this type that comes from JSON or TypeScript. */
export const stringsIf = (type: string): Pick<Column, "text"> =>
  /^VARCHAR(\[\])?$/.test(type) ? { text: "string" } : {};

/** What stays true of a column for as long as its name and its type do. */
export function traitsOf({ name, type, key, required, ...traits }: Column): Partial<Column> {
  return traits;
}

/** The columns of several inputs. Those that share a name and a type but not an origin have none. */
export function withAgreedOrigins(columns: readonly Column[]): Column[] {
  const namesakes = Map.groupBy(columns, ({ name }) => name);
  return columns.map((column) => {
    const differs = ({ type, origin }: Column): boolean =>
      type === column.type && JSON.stringify(origin) !== JSON.stringify(column.origin);
    return namesakes.get(column.name)!.some(differs) ? { ...column, origin: undefined } : column;
  });
}

/** Rows that DuckDB can scan, in a fixed order. */
export interface Table extends TableMetadata {
  /** A SELECT of the columns and their companions. Use it in parentheses, and select by name, never with `*`. */
  sql: string;
  /** Known once the rows are staged. A table without it is computed again on each scan: scan it once, or `stage` it. */
  count?: number;
  /**
   * Present while the types are a guess, or a check is pending. A scan then fails on the first value that disproves
   * it. This goes through all the rows, and gives the table to use instead or throws the error that names the row at
   * fault. `withProof` runs that loop.
   */
  prove?: () => Promise<Table>;
  /**
   * The one UTF-8 file that holds exactly these rows, with ISO dates, plain numerals and NULL as an empty unquoted
   * field. A database may load it as it is, provided that it `followsRfc4180` and that a scan of `sql` succeeds too.
   */
  csvFile?: { path: string; delimiter: string; header: boolean };
}

export type StagedTable = Table & { count: number };

/** Applies `change` to a table, and again to its proven form should that be needed. */
export function transformed(table: Table, change: (table: Table) => Table): Table {
  const { prove } = table;
  return { ...change(table), prove: prove && (async () => transformed(await prove(), change)) };
}

export function metadataOf(table: TableMetadata): TableMetadata {
  const { columns, scalar, document, documentPerRow, definition, unordered, spellings, record } = table;
  return { columns, scalar, document, documentPerRow, definition, unordered, spellings, record };
}

/** The columns and then their companions: all that a step must select to keep a table's metadata true. */
export function storedColumns({ columns, spellings = [], record }: TableMetadata): Column[] {
  const texts = spellings.flatMap(({ companion }) => (companion ? { name: companion, type: "VARCHAR" } : []));
  const records = record ? [{ name: record.companion, type: record.holds === "text" ? "VARCHAR" : "VARCHAR[]" }] : [];
  return [...columns, ...texts, ...records];
}

/** Some of a table's rows, with all of its metadata. `from` is what follows FROM in a query for them. */
export function rowsFrom(table: TableMetadata, from: string): Table {
  return { ...metadataOf(table), sql: `select ${selectList(storedColumns(table))} from ${from}` };
}

/** A row that was set aside, as the `rejects` table holds it. */
export interface Reject {
  reason: string;
  /** The item as JSON, or a file's raw row. */
  item: string;
  file?: string;
  /** The line of the file, or else the 1-based number of the row. */
  line?: number;
  column?: string;
}

/** Runs `use` on a table, and again on its proven form if that fails. `use` must leave nothing behind on failure. */
export async function withProof<T>(table: Table, use: (table: Table) => Promise<T>): Promise<T> {
  try {
    return await use(table);
  } catch (error) {
    if (!table.prove || (error as { code?: string }).code === "interrupted") throw error;
    return withProof(await table.prove(), use);
  }
}

/** A select list for `columns`, with `expression` in place of each bare reference. DuckDB needs at least one item. */
export function selectList(
  columns: readonly Column[],
  expression?: (reference: string, column: Column) => string,
): string {
  if (columns.length === 0) return "null::INTEGER as _";
  return columns
    .map((column) => {
      const reference = quoteName(column.name);
      return expression ? `${expression(reference, column)} as ${reference}` : reference;
    })
    .join(", ");
}

/** A select list that gives these SQL values the names of the columns. */
export const aliased = (values: readonly string[], columns: readonly Column[]): string =>
  columns.map(({ name }, index) => `${values[index]} as ${quoteName(name)}`).join(", ") || selectList([]);

export const ROW_NUMBER = '"kirke row"';

/** A subquery of the rows, with their positions from 1 in the column `ROW_NUMBER`. */
export const numbered = ({ sql }: Pick<Table, "sql">): string =>
  `(select *, row_number() over () as ${ROW_NUMBER} from (${sql}))`;
