import { KirkeError } from "../../common/error.ts";
import { withFailpoints } from "../../common/failpoint.ts";
import type { Connector, ConnectorContext } from "../../connectors/connector.ts";
import { isLocal, type Location } from "../../connectors/location.ts";
import type { WriteOptions } from "../../graph/io-options.ts";
import type { Checkpoint } from "../../state/checkpoints.ts";

export interface Target {
  connector: Connector;
  location: Location;
  options: WriteOptions;
}

type Commit = Checkpoint["commit"];

/**
 * The steps of one task's commit, in the order that lets a kill come between any two:
 *
 * 1. `begin` puts the target's commit token on disk.
 * 2. The target commits.
 * 3. `confirm` puts on disk that it did. After a crash, `resolve` asks the target first.
 * 4. Only then does the target forget the token.
 */
export class CommitProtocol {
  commit: Commit;
  readonly #target: Target;
  readonly #save: (commit: Commit) => Promise<void>;

  constructor(target: Target, earlier: Commit, save: (commit: Commit) => Promise<void>) {
    this.#target = target;
    this.commit = earlier;
    this.#save = save;
  }

  async #note(step: string, commit: Commit): Promise<void> {
    await withFailpoints(step, () => this.#save(commit));
    this.commit = commit;
  }

  async begin(token: unknown, accumulates: boolean): Promise<void> {
    // A stored token costs a wait for the disk. After a crash, a local file that is replaced is simply replaced again.
    const isStored = accumulates || this.#target.connector.forget !== undefined || !isLocal(this.#target.location);
    await this.#note("commit.begin", { receipt: isStored ? token : undefined, accumulates });
    this.commit = { receipt: token, accumulates };
  }

  async confirm(io: ConnectorContext, accumulates: boolean): Promise<void> {
    const token = this.commit?.receipt;
    const held = this.#target.connector.forget !== undefined ? token : undefined;
    await this.#note("commit.confirm", { receipt: held, accumulates, confirmed: true });
    if (held !== undefined && (await this.#forget(held, io)))
      await this.#note("commit.end", { accumulates, confirmed: true });
  }

  /** A target that cannot be tidied now is tidied by a later write. */
  #forget(token: unknown, io: ConnectorContext): Promise<boolean> {
    const { connector, location, options } = this.#target;
    return withFailpoints("commit.forget", () => connector.forget?.(location, token, options, io)).then(
      () => true,
      () => false,
    );
  }

  /** Finds out and records whether the commit happened. Undefined if the target cannot say. */
  async resolve(io: ConnectorContext): Promise<boolean | undefined> {
    const { connector, location, options } = this.#target;
    const { receipt: token, accumulates, confirmed } = this.commit!;
    const happened =
      confirmed || (await withFailpoints("commit.ask", () => connector.committed?.(location, token, options, io)));
    if (happened) await this.confirm(io, accumulates);
    if (happened !== false) return happened;
    if (token !== undefined) await this.#forget(token, io);
    await this.#note("commit.withdraw", undefined);
    return false;
  }
}

export function unknownOutcome({ label }: Location): KirkeError {
  const message = `contact was lost as a write to ${label} committed, and Kirke cannot tell whether it did`;
  return new KirkeError("usage", message, {
    hint: "Look at the target, and remove that write's rows if they are there. Then run with --fresh, which does every write again.",
  });
}
