import { onAbort } from "../../../../common/abort.ts";
import { KirkeError } from "../../../../common/error.ts";
import { quoted } from "../../schema/names.ts";
import type { Open, Session, SessionContext } from "../session.ts";
import { postgresBulk } from "./bulk.ts";
import { PostgresCatalog } from "./catalog.ts";
import { TransactionIds } from "./commit-token.ts";
import { connectPostgres } from "./connect/connect.ts";
import { literal } from "./dialect.ts";
import { PostgresDriver } from "./driver.ts";
import { postgresEditor } from "./editor.ts";
import { withEncodingHint } from "./encoding.ts";
import { postgresTypes } from "./types.ts";

/** The server's refusal to read past a policy, with the policy's name and the remedy. It ends the transaction. */
async function explainPolicy(driver: PostgresDriver, error: unknown): Promise<unknown> {
  const cause = error instanceof KirkeError ? (error.cause as { routine?: string; message: string }) : undefined;
  if (driver.intent.use !== "read" || cause?.routine !== "check_enable_rls") return error;
  const table = /"(.*)"/s.exec(cause.message)?.[1] ?? "";
  await driver.restart();
  const names = await driver.values(`select distinct polname from pg_policy p join pg_class c on c.oid = p.polrelid
    where c.relname = ${literal(table)} and polcmd in ('r', '*') order by 1`);
  const policies = names.length === 0 ? "no policy" : `${names.length > 1 ? "policies" : "policy"} ${quoted(names)}`;
  const why = `row-level security (${policies}) can hide its rows from this user`;
  return new KirkeError("usage", `cannot read "${table}" from ${driver.location.label}: ${why}`, {
    hint: "Connect as a role with BYPASSRLS, or read only the rows that this one sees with rowSecurity: true (--row-security).",
  });
}

function sessionOf(context: SessionContext, driver: PostgresDriver): Session {
  const catalog = new PostgresCatalog(driver);
  return {
    engine: "postgres",
    ...context,
    capabilities: {
      checksKeysPerStatement: true,
      identityRefusesNull: true,
      rollsBackPrerequisites: true,
      loadsVerbatim: true,
      namesRefusedRows: true,
    },
    driver,
    catalog,
    dialect: catalog.dialect,
    types: postgresTypes(catalog),
    bulk: postgresBulk(catalog),
    editor: postgresEditor(catalog),
    tokens: new TransactionIds(catalog),
  };
}

export const open: Open = async (context, use) => {
  const { io } = context;
  const connection = await connectPostgres(context);
  const driver = new PostgresDriver(context, connection);
  const listener = onAbort(io.signal, () => driver.committing || connection.sever());
  try {
    io.signal.throwIfAborted();
    await driver.begin();
    const result = await use(sessionOf(context, driver));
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
      await open({ ...context, io: patient }, ({ editor }) => editor.lock(driver.reserved)).catch(() => {});
    }
  }
};
