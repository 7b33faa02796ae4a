import type { Staging } from "../../../../staging/staging.ts";
import type { ConnectorContext } from "../../../connector.ts";
import { INERT, refuseParamCount } from "../../read/params.ts";
import type { Driver, Texts } from "../contract/driver.ts";

const PLACEHOLDER = new RegExp(`${INERT.source}|(?<mark>[?$]\\d+|\\?)`, "gi");

/** A DuckDB file, attached to the run's own DuckDB, so that rows never leave it. */
export class DuckdbDriver implements Driver {
  readonly io: ConnectorContext;
  /** The connection that has the transaction. */
  readonly staging: Staging;
  committed = false;

  constructor(io: ConnectorContext, staging: Staging) {
    this.io = io;
    this.staging = staging;
  }

  run(sql: string): Promise<number> {
    return this.staging.run(sql);
  }

  texts(sql: string): Promise<Texts[]> {
    return this.staging.texts(`select columns(*)::VARCHAR from (${sql})`);
  }

  /** Gives each placeholder a value that is bound under a name of the run's own. */
  bind(sql: string, params: readonly unknown[]): string {
    let count = 0;
    const bound = sql.replace(PLACEHOLDER, (text, _tag, mark?: string) => {
      if (!mark) return text;
      const number = mark === "?" ? count + 1 : Number(mark.slice(1));
      count = Math.max(count, number);
      return this.io.staging.bind(params[number - 1] ?? null);
    });
    refuseParamCount(count, params);
    return bound;
  }

  execute(sql: string, params: readonly unknown[]): Promise<number> {
    return this.run(this.bind(sql, params));
  }

  async commit(): Promise<void> {
    await this.run("commit");
    this.committed = true;
  }
}
