import { KirkeError } from "../../../../common/error.ts";
import type { Intent } from "../session.ts";
import { literal, quoteAll } from "./dialect.ts";
import type { PostgresDriver } from "./driver.ts";

// Everything is set for the transaction alone, so that a pooler may hand the connection on afterwards.

const OLDEST = 9.5;

/** Each setting that could change a value, cut a result or cancel the work, and the first version that has it. */
const SETTINGS: [setting: string, since?: number][] = [
  ["statement_timeout = 0"],
  ["lock_timeout = 0"],
  ["idle_in_transaction_session_timeout = 0", 9.6],
  ["transaction_timeout = 0", 17],
  ["exit_on_error = off"],
  ["datestyle = iso"],
  ["intervalstyle = postgres"],
  ["extra_float_digits = 3"],
  ["bytea_output = hex"],
  ["xmloption = content"],
  ["array_nulls = on"],
  ["standard_conforming_strings = on"],
  ["quote_all_identifiers = off"],
  ["synchronize_seqscans = off"],
  ["gin_fuzzy_search_limit = 0"],
  ["cursor_tuple_fraction = 1"],
];

const MODES: Record<Intent["use"], string> = {
  read: "isolation level repeatable read read only",
  write: "isolation level read committed",
  execute: "",
};

/** What a session learns of its server when a transaction begins. */
export interface PostgresServer {
  identity: string;
  /** The schemas of the search path that exist, and the first of them, which is the default one. */
  schema: string;
  schemas: string[];
  /** Those that the catalog may leave out of a name: the default one, and any that holds no tables or sequences. */
  implied: string[];
  encoding: string;
  standby: boolean;
  /** About how many locks all its transactions can hold together. */
  locks: number;
  /** The digits and the decimal point of `money`, which `lc_monetary` decides. */
  money: { scale: number; point: string };
}

/** The major version, such as 9.6 or 15. */
export async function versionOf(driver: PostgresDriver): Promise<number> {
  const number = Number((await driver.values("show server_version_num"))[0]);
  const major = Math.floor(number / 10_000);
  const version = major >= 10 ? major : Number(`${major}.${Math.floor(number / 100) % 100}`);
  if (version >= OLDEST) return version;
  const why = `it runs Postgres ${version}, and Kirke needs ${OLDEST} or later`;
  throw new KirkeError("usage", `cannot open ${driver.location.label}: ${why}`);
}

/** The statements that begin a transaction. None of them takes its snapshot, unless that is another session's. */
export function beginSql(driver: PostgresDriver, mode = MODES[driver.intent.use]): string {
  const { version, searchPath, intent } = driver;
  const { use, snapshot, rowSecurity } = intent;
  const settings = [
    ...SETTINGS.filter(([, since = OLDEST]) => version >= since).map(([setting]) => setting),
    ...(version < 10 ? ["sql_inheritance = on"] : []),
    // With this off, a read fails rather than lack the rows that a policy hides.
    `row_security = ${use === "write" || rowSecurity ? "on" : "off"}`,
  ];
  return [
    `begin ${mode}`,
    ...(use === "execute" ? [] : settings).map((setting) => `set local ${setting}`),
    ...(searchPath ? [`set local search_path = ${quoteAll(searchPath.split(","))}`] : []),
    ...(snapshot ? [`set transaction snapshot ${literal(snapshot)}`] : []),
  ].join(";");
}

/** The transaction's first query. It also makes the commit wait for the disk, and gives Kirke's own SQL a sound search path. */
export async function studyServer(driver: PostgresDriver): Promise<PostgresServer> {
  const fallback = literal(driver.searchPath?.split(",")[0] ?? "public");
  const path =
    "pg_catalog.set_config('search_path', (select string_agg(quote_ident(s), ',') from unnest(schemas) s), true)";
  const [[identity, schemas, implied, encoding, standby, locks, amount, money] = []] = await driver.texts(`
    select current_database() || extract(epoch from pg_postmaster_start_time()), to_json(schemas),
      to_json(array(select s from unnest(schemas) s where s = schemas[1] or not exists (
        select from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
        where n.nspname = s and c.relkind in ('r', 'p', 'S')))),
      current_setting('server_encoding'), pg_is_in_recovery(),
      current_setting('max_locks_per_transaction')::int * current_setting('max_connections')::int,
      1.5::money::numeric, 1.5::money,
      case when current_setting('synchronous_commit') = 'off' then set_config('synchronous_commit', 'local', true) end
      ${driver.intent.use === "execute" ? "" : `, ${path}`}
    from (select coalesce(array_agg(s::text), array[${fallback}]) from unnest(current_schemas(false)) s where s !~ '^pg_') p(schemas)`);
  return {
    identity: identity!,
    schema: JSON.parse(schemas!)[0],
    schemas: JSON.parse(schemas!),
    implied: JSON.parse(implied!),
    encoding: encoding!,
    standby: standby === "t",
    locks: Number(locks),
    money: { scale: amount!.split(".")[1]?.length ?? 0, point: /1(\D)5/.exec(money!)?.[1] ?? "." },
  };
}
