import { type Mark, Marks } from "../contract/commit-tokens.ts";
import { connect } from "./connect/connect.ts";
import { tolerating } from "./connect/errors.ts";
import type { MysqlDriver } from "./driver.ts";
import type { Pending } from "./schema-changes.ts";

/** `onlyNew`: the write changed no table that was there. `unmarked`: the user may not make the table of marks. */
type CommitToken = (Mark | { unmarked: true }) & Partial<Pending> & { onlyNew?: boolean };

/** A token also says what is left to do after the commit, so that the next run can do it if this one is killed. */
export class MysqlTokens extends Marks<MysqlDriver> {
  #expected = false;

  constructor(driver: MysqlDriver) {
    super(driver, driver.dialect, () => driver.allNames());
  }

  protected override async makeTable(): Promise<void> {
    // The server's default engine may be one that cannot roll a mark back.
    await super.makeTable("engine = InnoDB");
    // Other runs drop and make the table. MySQL 8 cannot use it in a snapshot from before that, so this one must end.
    await this.driver.run("commit");
  }

  override async expect(): Promise<void> {
    const { changes } = this.driver;
    this.#expected = true;
    await changes.getLocks([changes.id], 0);
    // A user who may not make the table of marks still gets the write, only with no answer after a crash. A table that
    // is missing was dropped just now, by a run that has ended.
    while (
      (await tolerating(["databaseDenied", "tableDenied", "noSuchTable"], super.expect(changes.id))) === "noSuchTable"
    )
      await this.driver.run("rollback");
  }

  override async issue(): Promise<CommitToken | undefined> {
    const pending = await this.driver.changes.seal();
    if (!this.#expected) return undefined;
    return { ...(((await super.issue()) as Mark | undefined) ?? { unmarked: true }), ...pending };
  }

  override async committed(token: CommitToken): Promise<boolean | undefined> {
    const { changes } = this.driver;
    const { renames = [], copies = [], counters = [], onlyNew } = token;
    // Raising a counter does no harm to a table that the write never reached.
    if ("unmarked" in token) return void (await changes.raise(counters));
    // The server may still be at work for the writer, which holds these locks until it has ended.
    const built = [...renames, ...copies];
    const locks = changes.locksOf(
      "created" in token ? token.created : built.map(({ to }) => to.name),
      built.map(({ work }) => work),
    );
    if (!(await changes.getLocks("load" in token ? [token.load, ...locks] : locks, 10))) return undefined;
    await this.driver.run("commit");
    if (!(await super.committed(token))) return false;
    await this.driver.run("commit");
    return (await changes.apply(token)) || (onlyNew ? false : undefined);
  }

  override async forget(token: CommitToken): Promise<void> {
    if (!("unmarked" in token)) await tolerating(["noSuchTable"], super.forget(token));
  }

  /** A change of the schema commits a mark early, so a killed run can leave one that is not done. */
  protected override staleSql(): string {
    return `${super.staleSql()} or (done = 0 and is_free_lock(id))`;
  }

  protected override async dropIfEmpty(): Promise<void> {
    // Another run may be about to add a mark, and is not worth waiting for.
    await this.driver.run("commit");
    await this.driver.run("set lock_wait_timeout = 1");
    const dropping = this.driver.run(`lock tables ${this.table} write`).then(() => super.dropIfEmpty());
    await tolerating(["lockTimeout", "noSuchTable"], dropping);
  }

  /** Takes back what a rollback does not, on a new connection, since the session's may be in the middle of anything. */
  async abandon(): Promise<void> {
    const driver = this.driver;
    const { changes, context, client } = driver;
    if (driver.committing) return;
    driver.sever();
    if (changes.undo.length === 0 && !this.id && !context.io.signal.aborted) return;
    const io = { ...context.io, signal: AbortSignal.timeout(5000) };
    driver.client = await connect({ ...context, io }, async (next) => next.client);
    await driver.run(`kill ${client.threadId}`).catch(() => {});
    await changes.takeBack();
    if (this.id) await this.forget({ load: this.id });
  }
}
