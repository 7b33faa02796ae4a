import { setTimeout as sleep } from "node:timers/promises";
import { withFailpoints } from "../../../../common/failpoint.ts";
import { type CommitTokens, isMark, type Mark, Marks } from "../contract/commit-tokens.ts";
import type { LegacySession as Session } from "../legacy.ts";
import { withSession } from "../open.ts";

interface CommitToken {
  /** Missing if an old server could not be given a mark. */
  transaction?: string;
  /** Changes when the server restarts or recovers from a crash. State of format 1 may lack it. */
  uptime?: string;
  /** The timeline on which the id is known to be on disk, so that no other transaction gets it. */
  timeline?: string;
}

const UPTIME = `(select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), extract(epoch from stats_reset))
  from pg_catalog.pg_stat_bgwriter)`;
const TIMELINE = "left(pg_walfile_name(pg_current_wal_lsn()), 8)";
const MARKS_LOCK = "pg_advisory_xact_lock(hashtext('kirke'), 0)";
const SIDE_CONNECTION_MS = 3000;

/**
 * Postgres keeps the outcome of each transaction, so a receipt is the transaction's id and nothing is left in the
 * database. But after a crash, an id that had not reached the disk is given out again, and so is one that a promoted
 * standby had not received. "Committed" is therefore believed only where neither can have happened.
 *
 * A server older than version 10 cannot be asked about a transaction, and gets a mark as other engines do.
 */
export class TransactionIds implements CommitTokens {
  readonly #session: Session;
  readonly #marks: Marks;
  #receipt: CommitToken | undefined;
  #timeline: Promise<string | undefined> | undefined;

  constructor(session: Session) {
    this.#session = session;
    this.#marks = new Marks(session.driver, session.dialect, () => session.allNames());
  }

  async expect(): Promise<void> {
    const [[transaction, uptime, version] = []] = await this.#session.texts(
      `select txid_current(), ${UPTIME}, current_setting('server_version_num')`,
    );
    if (Number(version) < 100_000) return this.#expectMark();
    this.#receipt = { transaction: transaction!, uptime: uptime! };
    if (this.#session.io.resumable) this.#timeline = this.#flushId().catch(() => undefined);
  }

  /** Two transactions cannot both make the table of marks, so they take turns. */
  async #expectMark(): Promise<void> {
    const [[allowed] = []] = await this.#session.texts(
      `select has_schema_privilege(current_schema(), 'create'), ${MARKS_LOCK}`,
    );
    if (allowed === "t") await this.#marks.expect();
    else this.#receipt = {};
  }

  /** Commits a later id on a second connection. Making and removing a large object has that commit wait for the disk. */
  #flushId(): Promise<string> {
    const { location, intent, io } = this.#session;
    const signal = AbortSignal.any([io.signal, AbortSignal.timeout(SIDE_CONNECTION_MS)]);
    return withSession(location, { ...intent, use: "write" }, { ...io, signal }, async (side) => {
      const [[timeline] = []] = await side.driver.texts(
        `set local synchronous_commit = local; select ${TIMELINE}, lo_unlink(lo_create(0))`,
      );
      await side.driver.commit();
      return timeline!;
    });
  }

  async issue(): Promise<object | undefined> {
    if (!this.#receipt) return this.#marks.issue();
    return { ...this.#receipt, timeline: await withFailpoints("postgres.flush-id", () => this.#timeline) };
  }

  async #status(transaction: string): Promise<string | null> {
    const session = this.#session;
    for (let tries = 0; ; tries++) {
      // An id that the server has yet to give out never reached its disk.
      const status = await session.texts(`select txid_status(${BigInt(transaction)})`).then(
        (rows) => rows[0]![0] ?? null,
        (error) => (error.cause?.code === "22023" ? "aborted" : Promise.reject(error)),
      );
      if (status !== "in progress" || tries === 100) return status;
      await sleep(100, undefined, { signal: session.io.signal });
    }
  }

  async committed(receipt: CommitToken | Mark): Promise<boolean | undefined> {
    if (isMark(receipt)) return this.#session.run(`select ${MARKS_LOCK}`).then(() => this.#marks.committed(receipt));
    const { transaction, uptime, timeline } = receipt as CommitToken;
    const status = transaction && (await this.#status(transaction));
    if (status !== "committed") return status === "aborted" ? false : undefined;
    const [sql, then] = timeline ? [TIMELINE, timeline] : [UPTIME, uptime];
    return then === undefined || (await this.#session.texts(`select ${sql}`))[0]![0] === then || undefined;
  }

  async forget(mark: Mark): Promise<void> {
    await this.#session.run(`select ${MARKS_LOCK}`);
    await this.#marks.forget(mark);
  }
}
