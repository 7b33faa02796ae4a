import { shortList } from "../../../common/wording.ts";
import type { Column } from "../../../staging/table.ts";
import type { Session } from "../engines/session.ts";
import { type ForeignKey, sameColumns, type TableDef, type TableName } from "../schema/model.ts";
import { named } from "../schema/names.ts";
import type { Site } from "./new-table.ts";
import type { Job } from "./table-write.ts";

/** The most tables that one line of the summary names. */
const NAMED = 20;

const clausesOf = ({ match, onDelete, onUpdate, timing }: ForeignKey): (string | undefined)[] => [
  match,
  `on delete ${onDelete}`,
  `on update ${onUpdate}`,
  timing,
];

/** The source's foreign keys on their way to the new tables of a copy, and the names that keys and indexes get. */
export class CarriedKeys implements Site {
  /** In the target's names. Some may yet turn out to lack a column. */
  readonly candidates: ForeignKey[] = [];
  readonly #session: Session;
  readonly #jobs: Map<string, Job>;
  readonly #byTable: Map<string, ForeignKey[]>;
  readonly #lost: { table: string; what: string }[] = [];
  #taken: Promise<Set<string>> | undefined;

  constructor(session: Session, jobs: readonly Job[], sourceKeys: readonly ForeignKey[]) {
    this.#session = session;
    this.#jobs = new Map(jobs.map((job) => [job.target.name, job]));
    const bySource = new Map(jobs.map((job) => [job.input.name, job]));
    const fitted = (names: readonly string[]): string[] => names.map((name) => session.dialect.fitName(name));
    for (const key of sourceKeys) {
      const [child, parent] = [bySource.get(key.table.name), bySource.get(key.parent.name)];
      if (!child?.isNew) continue;
      const unique = parent?.input.like?.indexes.some(
        ({ kind, columns }) => kind !== "plain" && sameColumns(columns, key.parentColumns),
      );
      if (!parent) this.#lose(key, "that table was left out");
      else if (!session.capabilities.carriesForeignKeys)
        this.lose(key.table, "foreign keys (the target cannot add one to a loaded table)");
      else if (!session.dialect.adaptKey(key))
        this.#lose(key, `the target has no ${/NOT \w+/.exec(key.timing ?? "")?.[0] ?? `ON DELETE ${key.onDelete}`}`);
      else if (!unique) this.#lose(key, "what it refers to is not a unique key");
      else {
        const ends = {
          table: child.target,
          parent: parent.target,
          columns: fitted(key.columns),
          parentColumns: fitted(key.parentColumns),
        };
        this.candidates.push({ ...key, ...ends, sql: undefined });
      }
    }
    this.#byTable = Map.groupBy(this.candidates, ({ table }) => table.name);
  }

  #lose({ table, columns, parent }: ForeignKey, why: string): void {
    this.lose(table, `the foreign key (${columns.join(", ")}) to "${parent.name}" (${why})`);
  }

  lose({ name }: TableName, what: string): void {
    this.#lost.push({ table: name, what });
  }

  keysOf({ target }: Job, columns: readonly Column[]): ForeignKey[] {
    const names = columns.map(({ name }) => ({ name: this.#session.dialect.fitName(name) }));
    const keys = (this.#byTable.get(target.name) ?? []).map((key) => this.#session.dialect.adaptKey(key)!);
    return keys.filter((key) => {
      const parent = this.defOf(key.parent.name);
      return (
        key.columns.every((name) => named(names, name)) &&
        key.parentColumns.every((name) => !parent || named(parent.columns, name))
      );
    });
  }

  defOf(name: string): TableDef | undefined {
    return this.#jobs.get(name)?.def;
  }

  async freeName(wanted: string): Promise<string> {
    this.#taken ??= this.#session.catalog
      .takenNames()
      .then((names) => new Set([...names, ...this.#jobs.keys()].map((name) => name.toLowerCase())));
    const taken = await this.#taken;
    for (let count = 1; ; count++) {
      const name = this.#session.dialect.fitName(count === 1 ? wanted : `${wanted}_${count}`);
      if (taken.has(name.toLowerCase())) continue;
      taken.add(name.toLowerCase());
      return name;
    }
  }

  /** Once the new tables are there: the keys that they can have. The user is told of the others. */
  async finish(): Promise<ForeignKey[]> {
    const keys: ForeignKey[] = [];
    for (const key of this.candidates) {
      const [table, parent] = [this.defOf(key.table.name), this.defOf(key.parent.name)];
      const within = (def: TableDef | undefined, names: string[]): string[] =>
        names.flatMap((name) => named(def?.columns ?? [], name)?.name ?? []);
      const [columns, parentColumns] = [within(table, key.columns), within(parent, key.parentColumns)];
      if (columns.length < key.columns.length || parentColumns.length < columns.length)
        this.#lose(key, "one of its columns is gone");
      else {
        const name = await this.freeName(key.name ?? `${table!.name.replace(/^.*\./, "")}_${columns.join("_")}_fkey`);
        const required = columns.some((column) => named(table!.columns, column)!.required);
        const adapted = this.#session.dialect.adaptKey(key, required)!;
        for (const clause of clausesOf(key))
          if (clause && !clausesOf(adapted).includes(clause))
            this.lose(key.table, `${clause.toUpperCase()} of the foreign key (${columns.join(", ")})`);
        keys.push({ ...adapted, name, table: table!, parent: parent!, columns, parentColumns });
      }
    }
    for (const [what, group] of Map.groupBy(this.#lost, ({ what }) => what)) {
      const tables = [...new Set(group.map(({ table }) => `"${table}"`))];
      this.#session.io.notice(`not carried: ${what}, of ${shortList(tables, NAMED)}`);
    }
    return keys;
  }
}
