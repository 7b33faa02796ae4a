import { withFailpoints } from "../../../common/failpoint.ts";
import type { DatabaseOptions } from "../../../graph/database-options.ts";
import { quoteName } from "../../../staging/quote.ts";
import type { Column, Table } from "../../../staging/table.ts";
import { typeInfo } from "../../../types/logical.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Location } from "../../location.ts";
import type {
  BulkStream,
  ColumnDef,
  Engine,
  Extra,
  ForeignKey,
  Input,
  NativeType,
  Selection,
  TableChoice,
  TableDef,
  TableName,
} from "../schema/model.ts";
import { type CommitTokens, Marks } from "../write/commit-tokens.ts";
import { type Fitted, fitValue } from "../write/fit.ts";
import type { TargetTrigger } from "../write/triggers.ts";

export interface Intent extends DatabaseOptions {
  /** `read` sees one snapshot. `execute` runs the user's statements, with the server's own settings. */
  use: "read" | "write" | "execute";
  /** The write empties tables or makes related ones, so foreign keys are checked at its end. */
  unchecked?: boolean;
  /** From another session's `exportSnapshot`: read what that one sees. */
  snapshot?: string;
  /** Every row of every table is wanted. */
  whole?: boolean;
  /** The read's options of these names. */
  encoding?: string;
  rowSecurity?: boolean;
}

/** Connects, begins a transaction and runs `use`. Whatever `use` has not committed is undone. */
export type Open = <T>(
  location: Location,
  intent: Intent,
  io: ConnectorContext,
  use: (session: Session) => Promise<T>,
) => Promise<T>;

export interface TypeHints {
  /** The usual type failed to hold a value. */
  roomier?: boolean;
  /** The column is in a key, which has this many columns. */
  keyWidth?: number;
  /** The table's text columns have more declared characters than a row may. */
  wideRow?: boolean;
}

/** Rows for `load`: another server's bytes, or a table whose columns are the target's own, in order, and fit them. */
export type Feed = { wire: BulkStream; names: readonly string[] } | { table: Table };

export interface Load {
  into: string;
  columns: readonly ColumnDef[];
  feed: Feed;
  /** The table was made in this attempt. */
  fresh?: boolean;
  onRows(rows: number): void;
}

/** The foreign keys that a write touches. */
export interface KeyPlan {
  /** Of new tables. */
  create: ForeignKey[];
  /** Those that would not hold, or would cascade, midway. */
  suspend: ForeignKey[];
  /** All that must hold at the end, the two above among them. */
  all: ForeignKey[];
}

/** The column that numbers the rows of a batch table. */
export const ORDINAL = "kirke_row";

/**
 * One connection and its transaction. Load modes, copying and diffing are written over this, and an engine overrides
 * what it does not do in the standard way.
 */
export abstract class Session {
  abstract readonly engine: Engine;
  /** The keys that CREATE TABLE must hold, because they cannot be added later or not cheaply. */
  abstract readonly inline: readonly ("primary" | "constraint" | "foreign")[];
  /** Table names match in any letter case. */
  readonly foldsCase: boolean = false;
  /** A failed statement can be undone without ending the transaction. If not, rows are proven before they are sent. */
  readonly savepoints: boolean = true;
  /** An index's name need only differ from those of its own table. */
  readonly indexNamesPerTable: boolean = false;
  readonly foreignKeysCarried: boolean = true;
  /** `describe` gives every column's collation, so a batch table compares text as its target does. */
  readonly describesCollations: boolean = false;
  /** A trigger can skip a row without an error. */
  readonly triggersSkipRows: boolean = true;
  /** How many of the rows in the last `load` a trigger skipped. */
  skippedRows = 0;
  /** The same for two sessions in one database of one server. */
  identity: string | undefined;
  readonly location: Location;
  readonly intent: Intent;
  readonly io: ConnectorContext;
  readonly receipts: CommitTokens = new Marks(this);

  constructor(location: Location, intent: Intent, io: ConnectorContext) {
    this.location = location;
    this.intent = intent;
    this.io = io;
  }

  /** Runs a statement, and gives the count of rows that it changed. */
  abstract run(sql: string): Promise<number>;
  /** The rows of a small query, as text. */
  abstract texts(sql: string): Promise<(string | null)[][]>;
  /** Runs the user's SQL, which may be several statements if there are no parameters. */
  abstract execute(sql: string, params: readonly unknown[]): Promise<number>;

  abstract tables(): Promise<TableName[]>;
  abstract describe(tables: readonly TableName[]): Promise<TableDef[]>;
  /** The keys that these tables have, and with `inbound` also those that refer to them. */
  abstract foreignKeys(tables: readonly TableName[], inbound: boolean): Promise<ForeignKey[]>;
  /** What the database has besides tables. Those with `sql` are made before any table. */
  abstract otherObjects(): Promise<Extra[]>;
  /** The names that a new index or key cannot have. */
  abstract takenNames(): Promise<string[]>;

  /** Fetches all the rows, so that the table outlasts the session. */
  abstract read(selection: Selection, part?: string): Promise<Table>;
  wire?(table: TableDef, ownRows: boolean): BulkStream | undefined;
  /** Frees a file's tables from the session in a form that the same engine can take. It ends the transaction. */
  setAside?(tables: readonly TableDef[], whole: boolean): Promise<Input[]>;
  exportSnapshot?(): Promise<string | undefined>;

  /** The source's own CREATE TABLE, where it can be used as it is. It then stands for all but the indexes. */
  createVerbatim?(table: TableDef, foreignKeys: readonly ForeignKey[]): string | undefined;
  abstract typeFor(column: Column, hints: TypeHints): NativeType;
  /** Gives the count of rows that were stored. */
  abstract load(load: Load): Promise<number>;
  /** The definition of a column that numbers a batch table's rows as they arrive. */
  abstract ordinalSql(): Promise<string>;
  abstract identitySql(column: ColumnDef): string;
  /** Readies the foreign keys for a load, and gives the step that ends with all of them holding. */
  abstract holdKeys(
    plan: KeyPlan,
    change: (key: ForeignKey, sql: string) => Promise<void>,
  ): Promise<() => Promise<void>>;
  /** Moves the counters of these identity columns past the table's ids, and up to their `next`. */
  abstract advance(table: TableDef, columns: readonly ColumnDef[]): Promise<void>;
  /** Makes the work permanent. A write calls `commit` instead, which tells the run first. */
  abstract finish(): Promise<void>;
  /** The names of all tables, Kirke's own among them. */
  abstract allNames(): Promise<string[]>;

  async commit(): Promise<void> {
    const receipt = await this.receipts.issue();
    this.io.signal.throwIfAborted();
    await this.io.beforeCommit(receipt);
    await withFailpoints("database.commit", () => this.finish());
  }

  /**
   * Chooses the tables to read, and keeps their definitions from changing until the session ends. It can start the
   * snapshot afresh and call `choose` again, so it comes before all else that a session reads.
   */
  async holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    return choose(await this.tables());
  }

  /** The tables that inherit from one of `tables`, without its partitions. */
  childrenOf(_table: TableName): TableName[] {
    return [];
  }

  /** Whether these new tables are too many to make in one transaction, and must be built apart. It throws if even that cannot work. */
  needsBatches(_inputs: readonly Input[]): boolean {
    return false;
  }

  /** The triggers that are in force on these tables. */
  async triggersOf(_tables: readonly TableName[]): Promise<TargetTrigger[]> {
    return [];
  }

  quote(name: string): string {
    return quoteName(name);
  }

  list(names: readonly string[], prefix = ""): string {
    return names.map((name) => prefix + this.quote(name)).join(", ");
  }

  literal(text: string): string {
    return `'${text.replaceAll("'", "''")}'`;
  }

  /** The name, or a shorter one that stands for it every time. */
  fitName(name: string): string {
    return name;
  }

  /** The name that a new table would have. `schema` is the source's, if it had one. */
  newTable(name: string, _schema?: string): TableName {
    const fitted = this.fitName(name);
    return { name: fitted, sql: this.quote(fitted), kind: "table" };
  }

  /** Where a new table is built, which is under its own name wherever DDL can be rolled back. */
  building(table: TableName, _apart: boolean): string {
    return table.sql;
  }

  /** Whether another connection could build this table, `apart`, for this session to `adopt`. */
  buildsApart(_table: TableName, _input: Input): boolean {
    return false;
  }

  /** Gives the sequences and constraints of a table that was built apart the names that they will keep. */
  async nameParts(_built: TableDef): Promise<void> {}

  /** Whether a new table can have this foreign key with all its clauses. Only Postgres has keys that need not hold. */
  takesKey({ timing = "", onDelete }: ForeignKey): boolean {
    return !/NOT (VALID|ENFORCED)/.test(timing) && !onDelete.includes("(");
  }

  async adopt(_built: TableDef, _table: TableName): Promise<void> {}

  /** The statements that must come before a table with these types is made, such as CREATE SCHEMA. */
  async prerequisites(_table: TableName, _types: readonly NativeType[]): Promise<string[]> {
    return [];
  }

  /** Learns which user-defined types the database has, before `typeFor` is asked about these columns. */
  async studyTypes(_columns: readonly Column[]): Promise<void> {}

  /** A source's table, less the SQL of the parts that this server does not understand. */
  async adapt(like: TableDef): Promise<TableDef> {
    return like;
  }

  /** Narrows the types of a new table whose rows the server would find too wide. `levels` says how far each was loosened. */
  narrowRow?(columns: ColumnDef[], levels: readonly (number | undefined)[]): void;

  /** Runs a statement that makes one of the source's `otherObjects`. */
  async createObject(sql: string): Promise<void> {
    await this.run(sql);
  }

  /** Waits until no other Kirke is writing to these tables. */
  async lock(_names: readonly string[]): Promise<void> {}

  /** Whether the database can number the rows in this column of a table with this primary key. */
  canNumber({ name, type }: ColumnDef, primary: readonly string[]): boolean {
    return typeInfo(type.holds).kind === "integer" && primary[0] === name;
  }

  typeSql({ type }: NativeType): string {
    return type;
  }

  takes(_wire: BulkStream): boolean {
    return false;
  }

  fit(reference: string, column: Column, type: NativeType): Fitted {
    return fitValue(reference, column, type);
  }

  /** Runs `work`, and undoes it if it fails. */
  async attempt<T>(work: () => Promise<T>): Promise<T> {
    await this.run("savepoint kirke");
    try {
      const result = await work();
      await this.run("release savepoint kirke");
      return result;
    } catch (error) {
      await this.run("rollback to savepoint kirke").catch(() => Promise.reject(Object.assign(error!, { final: true })));
      throw error;
    }
  }

  /** The same for work that makes a table. */
  attemptNew<T>(_table: TableName, work: () => Promise<T>): Promise<T> {
    return this.attempt(work);
  }

  async count(from: string): Promise<number> {
    return Number((await this.texts(`select count(*) from ${from}`))[0]![0]);
  }

  /**
   * Empties tables, children first, and gives the counts of rows that they had. `keys` are those that are in force.
   * The tables named in `leftOut` keep their rows, even if they inherit from one that is emptied.
   */
  async clear(
    tables: readonly TableDef[],
    _keys: readonly ForeignKey[],
    _leftOut: readonly string[],
  ): Promise<number[]> {
    const counts = [];
    for (const { sql } of tables) counts.push(await this.run(`delete from ${sql}`));
    return counts;
  }

  async addColumn(table: TableDef, _column: ColumnDef, sql: string): Promise<void> {
    await this.run(`alter table ${table.sql} add column ${sql}`);
  }

  async temporaryTable(name: string, columns: string): Promise<void> {
    await this.run(`create temporary table ${name} (${columns})`);
  }

  /** Gets a loaded batch table ready to be joined on its key. */
  async prepareBatch(_batch: string, _key: readonly string[], _indexed: boolean): Promise<void> {}

  /** A batch's last row of each key, as something that can follow FROM. */
  async lastRows(batch: string, key: readonly string[]): Promise<string> {
    const rank = `row_number() over (partition by ${this.list(key)} order by ${ORDINAL} desc) as kirke_rank`;
    return `(select * from (select b.*, ${rank} from ${batch} as b) as r where kirke_rank = 1)`;
  }

  /** SQL that is true where two values of a type are not the very same. */
  differs(a: string, b: string, { holds }: NativeType): string {
    return `${holds === "VARCHAR" ? this.exactText(a) : a} is distinct from ${b}`;
  }

  /** False if the column may take two different texts for equal, as one that ignores case does. */
  comparesExactly(_table: TableDef, { type }: ColumnDef): boolean {
    return type.holds !== "VARCHAR" || type.numeral !== undefined;
  }

  /** A text in a form that is compared and sorted by its bytes. */
  exactText(sql: string): string {
    return `(${sql} collate "binary")`;
  }

  /** An UPDATE of `table as t` from `batch as s`. */
  updateSql(table: string, batch: string, columns: readonly string[], on: string, where: string): string {
    const set = columns.map((name) => `${this.quote(name)} = s.${this.quote(name)}`).join(", ");
    return `update ${table} as t set ${set} from ${batch} as s where ${on} and (${where})`;
  }

  /** The rows of `batch as s` that `table as t` lacks, as what follows FROM. */
  unmatchedSql(batch: string, table: string, on: string, _key: string): string {
    return `${batch} as s where not exists (select 1 from ${table} as t where ${on})`;
  }

  insertSql(table: string, columns: readonly string[], select: string): string {
    return `insert into ${table} (${this.list(columns)}) ${select}`;
  }

  /**
   * Runs an INSERT of rows that the table numbers itself, and gives what follows the select list in a query of them
   * `as t`. `keyed` is a condition for those among them that came with their key.
   */
  async insertTracked(table: TableDef, insert: string, keyed = "1 = 0"): Promise<{ count: number; stored: string }> {
    const id = `t.${this.rowId(table)}`;
    const [[last] = []] = await this.texts(`select max(${id}) from ${table.sql} as t`);
    const added = last ? `where ${id} > ${BigInt(last)} or ${keyed}` : "";
    return { count: await this.run(insert), stored: `from ${table.sql} as t ${added} order by ${id}` };
  }

  /** A column whose value is greater in each row that is added. */
  protected rowId(_table: TableDef): string {
    return "rowid";
  }

  /** The DEFAULT expression for a literal or the clock. */
  defaultSql({ default: given, type }: ColumnDef): string | undefined {
    if (given?.clock) return given.clock === "now" ? "current_timestamp" : "current_date";
    if (given?.value === undefined) return undefined;
    if (type.holds === "BOOLEAN") return /^(0|f|false)$/i.test(given.value) ? "false" : "true";
    return this.literal(given.value);
  }

  /** What follows the column list of a new table. */
  tableOptions(table: TableDef): string {
    return table.native?.suffix ?? "";
  }

  /** The statements that add the indexes that are not `inline`. Each has its name by now. */
  indexStatements(table: TableDef): string[] {
    return table.indexes.flatMap(({ name, kind, columns, descending, sql }) => {
      if (sql) return [sql(table.sql)];
      if (kind === "primary" || kind === "constraint") {
        const key = kind === "primary" ? "primary key" : "unique";
        const named = name ? `constraint ${this.quote(name)} ` : "";
        return this.inline.includes(kind)
          ? []
          : [`alter table ${table.sql} add ${named}${key} (${this.list(columns)})`];
      }
      const list = columns.map((column) => this.quote(column) + (descending?.includes(column) ? " desc" : ""));
      const unique = kind === "unique" ? "unique " : "";
      return [`create ${unique}index ${this.quote(name!)} on ${table.sql} (${list.join(", ")})`];
    });
  }
}
