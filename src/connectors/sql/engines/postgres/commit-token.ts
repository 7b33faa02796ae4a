import { withFailpoints } from "../../../../common/failpoint.ts";
import { retry } from "../../../../common/retry.ts";
import { namesOf } from "../../schema/names.ts";
import { isMark, type Mark, Marks } from "../contract/commit-tokens.ts";
import { withSession } from "../open.ts";
import type { PostgresCatalog } from "./catalog.ts";
import type { PostgresDriver } from "./driver.ts";

interface TransactionToken {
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
 * Postgres keeps the outcome of each transaction, so a token is the transaction's id and nothing is left in the
 * database. But after a crash, an id that had not reached the disk is given out again, and so is one that a promoted
 * standby had not received. "Committed" is therefore believed only where neither can have happened.
 *
 * A server older than version 10 cannot be asked about a transaction, and gets a mark as other engines do.
 */
export class TransactionIds extends Marks<PostgresDriver> {
  #token: TransactionToken | undefined;
  #timeline: Promise<string | undefined> | undefined;

  constructor(catalog: PostgresCatalog) {
    super(catalog.driver, catalog.dialect, async () => namesOf(await catalog.allTables()));
  }

  override async expect(): Promise<void> {
    const [[transaction, uptime, version] = []] = await this.driver.texts(
      `select txid_current(), ${UPTIME}, current_setting('server_version_num')`,
    );
    if (Number(version) < 100_000) return this.#expectMark();
    this.#token = { transaction: transaction!, uptime: uptime! };
    if (this.driver.io.resumable) this.#timeline = this.#flushId().catch(() => undefined);
  }

  /** Two transactions cannot both make the table of marks, so they take turns. */
  async #expectMark(): Promise<void> {
    const [[allowed] = []] = await this.driver.texts(
      `select has_schema_privilege(current_schema(), 'create'), ${MARKS_LOCK}`,
    );
    if (allowed === "t") await super.expect();
    else this.#token = {};
  }

  /** Commits a later id on a second connection. Making and removing a large object has that commit wait for the disk. */
  #flushId(): Promise<string> {
    const { location, intent, io } = this.driver;
    const signal = AbortSignal.any([io.signal, AbortSignal.timeout(SIDE_CONNECTION_MS)]);
    return withSession(location, { ...intent, use: "write" }, { ...io, signal }, async (side) => {
      const [[timeline] = []] = await side.driver.texts(
        `set local synchronous_commit = local; select ${TIMELINE}, lo_unlink(lo_create(0))`,
      );
      await side.driver.commit();
      return timeline!;
    });
  }

  override async issue(): Promise<object | undefined> {
    if (!this.#token) return super.issue();
    return { ...this.#token, timeline: await withFailpoints("postgres.flush-id", () => this.#timeline) };
  }

  #status(transaction: string): Promise<string | undefined> {
    // An id that the server has yet to give out never reached its disk.
    const ask = (): Promise<string | undefined> =>
      this.driver.values(`select txid_status(${BigInt(transaction)})`).then(
        ([status]) => status,
        (error) => (error.cause?.code === "22023" ? "aborted" : Promise.reject(error)),
      );
    return retry(ask, {
      signal: this.driver.io.signal,
      afterResult: (status, attempt) => (status === "in progress" && attempt <= 100 ? 100 : undefined),
    });
  }

  override async committed(token: TransactionToken | Mark): Promise<boolean | undefined> {
    if (isMark(token)) return this.driver.run(`select ${MARKS_LOCK}`).then(() => super.committed(token));
    const { transaction, uptime, timeline } = token as TransactionToken;
    const status = transaction && (await this.#status(transaction));
    if (status !== "committed") return status === "aborted" ? false : undefined;
    const [sql, then] = timeline ? [TIMELINE, timeline] : [UPTIME, uptime];
    return then === undefined || (await this.driver.texts(`select ${sql}`))[0]![0] === then || undefined;
  }

  override async forget(mark: Mark): Promise<void> {
    await this.driver.run(`select ${MARKS_LOCK}`);
    await super.forget(mark);
  }
}
