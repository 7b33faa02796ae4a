import { withFailpoints } from "../../../common/failpoint.ts";
import type { DatabaseOptions } from "../../../graph/database-options.ts";
import type { ConnectorContext } from "../../connector.ts";
import type { Location } from "../../location.ts";
import type { Engine } from "../schema/model.ts";
import type { Bulk } from "./contract/bulk.ts";
import type { Capabilities } from "./contract/capabilities.ts";
import type { Catalog } from "./contract/catalog.ts";
import type { CommitTokens } from "./contract/commit-tokens.ts";
import type { Dialect } from "./contract/dialect.ts";
import type { Driver } from "./contract/driver.ts";
import type { SchemaEditor } from "./contract/editor.ts";
import type { TypeMap } from "./contract/types.ts";

export interface Intent extends DatabaseOptions {
  /** `read` sees one snapshot. `execute` runs the user's statements, with the server's own settings. */
  use: "read" | "write" | "execute";
  /** The write empties tables or makes related ones, so foreign keys are checked at its end. */
  unchecked?: boolean;
  /** From another session's `exportSnapshot`: read what that one sees. */
  snapshot?: string;
  /** Every row of every table is wanted. */
  whole?: boolean;
  /** The rows are only compared with this engine's, so a value that no other engine has stays as it is printed. */
  asStored?: boolean;
  /** The read's options of these names. */
  encoding?: string;
  rowSecurity?: boolean;
}

/** What a session is opened with. */
export interface SessionContext {
  readonly location: Location;
  readonly intent: Intent;
  readonly io: ConnectorContext;
}

/** The parts of an engine, put together for one connection. Reads, write modes and copies are written over these. */
export interface Session extends SessionContext {
  readonly engine: Engine;
  readonly capabilities: Capabilities;
  readonly driver: Driver;
  readonly catalog: Catalog;
  readonly dialect: Dialect;
  readonly types: TypeMap;
  readonly bulk: Bulk;
  readonly editor: SchemaEditor;
  readonly tokens: CommitTokens;
}

/** Connects, begins a transaction and runs `use`. Whatever `use` has not committed is undone. */
export type Open = <T>(context: SessionContext, use: (session: Session) => Promise<T>) => Promise<T>;

/** Commits a write, after giving the run the token by which a later run can learn whether it did. */
export async function commitWrite({ driver, tokens, io }: Session): Promise<void> {
  const token = await tokens.issue();
  io.signal.throwIfAborted();
  await io.beforeCommit(token);
  await withFailpoints("database.commit", () => driver.commit());
}
