import { onAbort } from "../../../../common/abort.ts";
import type { Open, Session, SessionContext } from "../session.ts";
import { postgresBulk } from "./bulk.ts";
import { postgresCapabilities } from "./capabilities.ts";
import { PostgresCatalog } from "./catalog.ts";
import { TransactionIds } from "./commit-token.ts";
import { connectPostgres } from "./connect/connect.ts";
import { PostgresDriver } from "./driver.ts";
import { postgresEditor } from "./editor.ts";
import { withEncodingHint } from "./encoding.ts";
import type { SuspendedKeys } from "./keys.ts";
import { explainPolicy } from "./row-security.ts";
import { postgresTypes } from "./types.ts";

function sessionOf(context: SessionContext, driver: PostgresDriver): Session {
  const catalog = new PostgresCatalog(driver);
  const suspended: SuspendedKeys = [];
  return {
    engine: "postgres",
    ...context,
    capabilities: postgresCapabilities,
    driver,
    catalog,
    dialect: catalog.dialect,
    types: postgresTypes(catalog),
    bulk: postgresBulk(catalog, suspended),
    editor: postgresEditor(catalog, suspended),
    tokens: new TransactionIds(catalog),
  };
}

export const open: Open = async (location, intent, io, use) => {
  const connection = await connectPostgres(location, intent, io);
  const driver = new PostgresDriver(location, intent, io, connection);
  const listener = onAbort(io.signal, () => driver.committing || connection.sever());
  try {
    io.signal.throwIfAborted();
    await driver.begin();
    const result = await use(sessionOf({ location, intent, io }, driver));
    if (!driver.committing) await driver.run("rollback").catch(() => {});
    return result;
  } catch (error) {
    throw await explainPolicy(driver, withEncodingHint(driver, error)).catch(() => error);
  } finally {
    listener[Symbol.dispose]();
    await connection.client.end();
    if (driver.reserved.length > 0 && !driver.committing) {
      // Taking their locks again clears them up. If that fails, the next write to the database does it.
      const patient = { ...io, signal: AbortSignal.timeout(30_000) };
      await open(location, intent, patient, ({ editor }) => editor.lock(driver.reserved)).catch(() => {});
    }
  }
};
