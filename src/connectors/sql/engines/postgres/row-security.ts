import { KirkeError } from "../../../../common/error.ts";
import type { Extra } from "../../schema/model.ts";
import { quoted } from "../../schema/names.ts";
import { literal } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

/** A new table keeps row-level security on. It gets no policies, so it shows its rows to nobody whom they would bind. */
export const rowSecurityExtra = (forced: boolean): Extra => ({
  what: "row-level security",
  anyTable: true,
  sql: ["alter table ", ` enable row level security${forced ? ", force row level security" : ""}`],
});

/** The server's refusal to read past a policy, with the policy's name and the remedy. It ends the transaction. */
export async function explainPolicy(driver: PostgresDriver, error: unknown): Promise<unknown> {
  const cause = error instanceof KirkeError ? (error.cause as { routine?: string; message: string }) : undefined;
  if (driver.intent.use !== "read" || cause?.routine !== "check_enable_rls") return error;
  const table = /"(.*)"/s.exec(cause.message)?.[1] ?? "";
  await driver.restart();
  const names = await driver.values(`select distinct polname from pg_policy p join pg_class c on c.oid = p.polrelid
    where c.relname = ${literal(table)} and polcmd in ('r', '*') order by 1`);
  const policies = names.length === 0 ? "no policy" : `${names.length > 1 ? "policies" : "policy"} ${quoted(names)}`;
  return new KirkeError(
    "usage",
    `cannot read "${table}" from ${driver.location.label}: row-level security (${policies}) can hide its rows from this user`,
    {
      hint: "Connect as a role with BYPASSRLS, or read only the rows that this one sees with rowSecurity: true (--row-security).",
    },
  );
}
