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
  TargetTrigger,
} from "../schema/model.ts";
import { type Fitted, fitValue } from "../write/fit.ts";
import { type Bulk, type Load, ORDINAL } from "./contract/bulk.ts";
import type { Capabilities } from "./contract/capabilities.ts";
import type { Catalog } from "./contract/catalog.ts";
import { type CommitTokens, Marks } from "./contract/commit-tokens.ts";
import { type Dialect, standardDialect } from "./contract/dialect.ts";
import { type Driver, withSavepoint } from "./contract/driver.ts";
import type { KeyPlan, SchemaEditor } from "./contract/editor.ts";
import type { TypeHints, TypeMap } from "./contract/types.ts";
import type { Intent, Session } from "./session.ts";

/** An engine as one class, with the parts of a `Session` as views of it. It goes once each engine has its own parts. */
export abstract class LegacySession implements Session {
  readonly driver: Driver = this.#driver();
  readonly catalog: Catalog = {
    ...this.#bound("tables", "holdTables", "describe", "foreignKeys", "otherObjects", "takenNames"),
    triggers: (tables) => this.triggersOf(tables),
  };
  readonly dialect: Dialect = this.#dialect();

  #bound<K extends keyof LegacySession>(...names: K[]): Pick<LegacySession, K> {
    return Object.fromEntries(
      names.map((name) => [name, (this[name] as (() => unknown) | undefined)?.bind(this)]),
    ) as never;
  }

  #driver(): Driver {
    const identity = (): string | undefined => this.identity;
    return {
      ...this.#bound("run", "texts", "execute", "exportSnapshot"),
      get identity() {
        return identity();
      },
      attempt: (work, created) => (created ? this.attemptNew(created, work) : this.attempt(work)),
      commit: () => this.finish(),
    };
  }

  #dialect(): Dialect {
    const inline = (): Dialect["inlineKeys"] => this.inline;
    return {
      ...standardDialect,
      ...this.#bound(
        "quote",
        "literal",
        "fitName",
        "newTable",
        "identitySql",
        "defaultSql",
        "indexStatements",
        "differs",
        "exactText",
        "insertSql",
        "updateSql",
        "unmatchedSql",
      ),
      get inlineKeys() {
        return inline();
      },
      verbatimSql: this.createVerbatim?.bind(this),
      typeSql: (type) => standardDialect.typeSql({ ...type, type: this.typeSql(type) }),
      columnSql: (column) => {
        const { type, required, generated } = column;
        // MySQL 5.7 makes a TIMESTAMP NOT NULL unless it is told otherwise.
        const nullable = !generated && !required && type.engine === "mysql" && type.type.startsWith("timestamp");
        return standardDialect.columnSql.call(
          this.dialect,
          nullable ? { ...column, type: { ...type, type: `${type.type} null` } } : column,
        );
      },
      // InnoDB checks a key at once, does not act on SET DEFAULT, and refuses SET NULL where a column is required.
      adaptKey: (key, required) => {
        if (!this.takesKey(key)) return undefined;
        if (this.engine !== "mysql") return this.engine === "postgres" ? key : { ...key, match: undefined };
        const action = (rule: string): string =>
          rule === "set default" || (rule === "set null" && required) ? "no action" : rule;
        return {
          ...key,
          match: undefined,
          timing: undefined,
          onDelete: action(key.onDelete),
          onUpdate: action(key.onUpdate),
        };
      },
      createSql: (table, keys) => {
        const keyed = this.engine === "sqlite" && table.columns.some(({ identity }) => identity);
        const indexes = table.indexes.filter(({ kind }) => !keyed || kind !== "primary");
        return standardDialect.createSql.call(
          this.dialect,
          { ...table, indexes, native: { suffix: this.tableOptions(table) } },
          keys,
        );
      },
    };
  }

  get capabilities(): Capabilities {
    const { foldsCase, savepoints, indexNamesPerTable, describesCollations, triggersSkipRows, engine } = this;
    const is = engine === "postgres";
    return {
      foldsCase,
      savepoints,
      indexNamesPerTable,
      describesCollations,
      triggersSkipRows,
      carriesForeignKeys: this.foreignKeysCarried,
      checksKeysPerStatement: is,
      identityFillsNull: !is,
      identityIncrements: engine !== "mysql",
      rollsBackPrerequisites: is,
      loadsVerbatim: is,
      namesRefusedRows: is,
    };
  }

  get types(): TypeMap {
    const durations: Record<string, NativeType> = {
      postgres: { engine: "postgres", type: "interval", holds: "VARCHAR" },
      mysql: { engine: "mysql", type: "time(6)", holds: "TIME", digits: 6 },
    };
    return {
      ...this.#bound("typeFor", "fitRow", "fit", "canNumber", "comparesExactly"),
      duration: durations[this.engine],
      anyText: this.engine === "postgres" ? "text" : undefined,
      study: (columns) => this.studyTypes(columns).then(() => []),
    };
  }

  get bulk(): Bulk {
    return {
      ...this.#bound("read", "stream", "setAside", "takes", "clear", "prepareBatch", "lastRows", "insertTracked"),
      insert: (_table, sql) => this.run(sql),
      load: async (load) => ({ stored: await this.load(load), skipped: this.skippedRows }),
      createBatch: async (name, columns) =>
        this.temporaryTable(
          name,
          [await this.ordinalSql(), ...columns.map((column) => this.dialect.columnSql(column))].join(", "),
        ),
    };
  }

  get editor(): SchemaEditor {
    return {
      ...this.#bound("lock", "adapt", "prerequisites", "holdKeys", "advance"),
      createObject: (sql) => this.createObject(sql).then(() => []),
      addColumn: (table, column) => this.addColumn(table, column, this.dialect.columnSql(column)),
      building: (table) => this.building(table, false),
      workTables: {
        suits: (table, input) => this.buildsApart(table, input),
        needed: (inputs) => this.needsBatches(inputs),
        reserve: (table) => this.building(table, true),
        nameParts: (built) => this.nameParts(built),
        adopt: (built, table) => this.adopt(built, table).then(() => (this.engine === "mysql" ? built : table).sql),
      },
    };
  }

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
  readonly tokens: CommitTokens = new Marks(this.driver, this.dialect, () => this.allNames());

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
  stream?(table: TableDef, ownRows: boolean): BulkStream | undefined;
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

  /**
   * Chooses the tables to read, and keeps their definitions from changing until the session ends. It can start the
   * snapshot afresh and call `choose` again, so it comes before all else that a session reads.
   */
  async holdTables<T extends TableChoice>(choose: (all: TableName[]) => T): Promise<T> {
    return choose(await this.tables());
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
    return this.engine === "mysql";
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
  fitRow(_table: string, columns: ColumnDef[], _levels: readonly number[]): { columns: ColumnDef[]; notice?: string } {
    return { columns };
  }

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
  attempt<T>(work: () => Promise<T>): Promise<T> {
    return withSavepoint(this, work);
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
    return standardDialect.indexStatements.call(this.dialect, table);
  }
}
