import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { tempFolder, writeFiles } from "../../../../../../test/cli.ts";
import { testDatabases } from "../../../../../../test/databases.ts";
import { selfSigned } from "../../../../../../test/servers/certificate.ts";
import {
  needsNewestPostgres,
  needsPostgres,
  newestPostgres,
  startPostgres,
} from "../../../../../../test/servers/postgres.ts";
import { describeWith, findProgram, freePort } from "../../../../../../test/servers/server.ts";

const { at } = testDatabases();
const home = tempFolder();
const WHO = `select concat_ws(' ', current_setting('cluster_name'), current_database(), current_user,
  (select coalesce(version, 'clear') from pg_stat_ssl where pid = pg_backend_pid())) as who`;
const RULES = `hostssl all scram 127.0.0.1/32 scram-sha-256
hostssl all signed 127.0.0.1/32 cert
hostnossl all clear 127.0.0.1/32 trust
host all scram,clear,signed 127.0.0.1/32 reject
host all kerberos 127.0.0.1/32 gss
host all plain 127.0.0.1/32 password
local all plain password
host all all 127.0.0.1/32 trust
local all all trust
`;

/**
 * Makes an authority, which signs a certificate for the server and one for the user `signed`, whose key has the
 * passphrase "open". It also lists the server's as revoked.
 */
function makeCertificates() {
  const { cert, key } = selfSigned();
  const config = "[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\ndefault_crl_days = 1\n";
  writeFiles(home, { "root.crt": cert, "root.key": key, "ca.conf": config, index: "" });
  const sign = "req -x509 -CA root.crt -CAkey root.key -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
  const authority = "ca -config ca.conf -cert root.crt -keyfile root.key";
  for (const command of [
    `${sign} -keyout server.key -out server.crt -nodes -subj /CN=main -addext subjectAltName=IP:127.0.0.1`,
    `${sign} -keyout client.key -out client.crt -passout pass:open -subj /CN=signed`,
    `${authority} -revoke server.crt`,
    `${authority} -gencrl -out revoked.crl`,
  ])
    execFileSync("openssl", command.split(" "), { cwd: home, stdio: "ignore" });
  return Object.fromEntries(
    ["root.crt", "server.crt", "server.key"].map((name) => [name, readFileSync(join(home, name))]),
  );
}

describeWith(
  { ...needsPostgres, ...needsNewestPostgres, openssl: findProgram("openssl") },
  "a Postgres location",
  () => {
    const names = {};
    const servers = [];
    const silent = createServer((socket) => socket.resume());
    const fill = (text) => text.replace(/\$([A-Z]+)/g, (_, name) => names[name]);

    beforeAll(async () => {
      const files = makeCertificates();
      const prepare = (data, { own }) => {
        for (const [name, text] of Object.entries({ ...files, "pg_hba.conf": RULES })) {
          writeFileSync(join(data, name), text, { mode: 0o600 });
          own(join(data, name));
        }
      };
      const [main, standby] = await Promise.all([
        startPostgres({
          bin: newestPostgres,
          prepare,
          settings: { cluster_name: "main", ssl: "on", ssl_ca_file: "root.crt" },
        }),
        startPostgres({
          prepare: (data) => writeFileSync(join(data, "standby.signal"), ""),
          settings: { cluster_name: "standby" },
        }),
      ]);
      servers.push(main, standby);
      await main.freshDatabase("shop");
      await main.query(
        main.url,
        `create user scram password 'a b''c'; create user plain password 'p:w'; create user clear; create user signed;
       create schema sales; create table sales.t as select 1 as n`,
      );
      await once(silent.listen(0, "127.0.0.1"), "listening");
      Object.assign(names, { HOME: home, MAIN: main.port, STANDBY: standby.port, SOCKET: main.socketFolder });
      Object.assign(names, { CLOSED: await freePort(), SILENT: silent.address().port });
      writeFiles(home, {
        "other.crt": selfSigned().cert,
        "other/.postgresql/root.crt": selfSigned().cert,
        ".pg_service.conf": fill(
          "[dev]\nport=$STANDBY\n\n[prod]\n# the shop\n port=$MAIN\ndbname=shop\ndbname=other\n",
        ),
        "own.conf": fill("[prod]\nport=$STANDBY\n[typo]\nprot=1\n[spaced]\nport = $MAIN\n"),
        "etc/pg_service.conf": fill("[wide]\nport=$MAIN\nuser=scram\npassword=a b'c\n"),
        ".pgpass": fill("#*:*:*:plain:no\n127.0.0.1:1:*:plain:no\n127.0.0.1:$MAIN:postgres:plain:p\\:w\n*:*:*:*:no\n"),
        ownpass: "*:*:*:scram:a b'c",
        openpass: "*:*:*:scram:a b'c",
      });
      for (const name of [".pgpass", "ownpass", "client.key"]) chmodSync(join(home, name), 0o600);
      chmodSync(join(home, "openpass"), 0o644);
    }, 120_000);
    afterAll(() => Promise.all([silent.close(), ...servers.map((server) => server.stop())]));
    afterEach(() => vi.unstubAllEnvs());

    /** Whatever a location leaves unsaid leads to a port of this test's own. */
    function setVariables(own = {}) {
      for (const name of Object.keys(process.env)) if (name.startsWith("PG")) vi.stubEnv(name, undefined);
      const usual = { HOME: home, PGSYSCONFDIR: "$HOME/etc", PGHOST: "127.0.0.1", PGPORT: "$CLOSED" };
      for (const [name, value] of Object.entries({ ...usual, PGUSER: "kirke", PGDATABASE: "postgres", ...own }))
        vi.stubEnv(name, fill(value));
    }
    const kirke = async (location, query = WHO) => (await at(fill(location)).query(query))[0][0];
    const psql = async (location, query = WHO) =>
      (await promisify(execFile)(join(newestPostgres, "psql"), ["-XwAt", "-c", query, fill(location)])).stdout.trim();

    const MAIN = "main postgres kirke TLSv1.3";
    const STANDBY = "standby postgres kirke clear";
    const SCRAM = "main postgres scram TLSv1.3";
    const main = "postgres://127.0.0.1:$MAIN";
    const scram = "postgres://scram:a%20b'c@127.0.0.1:$MAIN";
    const both = "postgres://127.0.0.1:$MAIN,127.0.0.1:$STANDBY";
    const reversed = "postgres://127.0.0.1:$STANDBY,127.0.0.1:$MAIN";

    test.each([
      ["postgres://?service=prod", "main shop kirke TLSv1.3"],
      ["service=prod dbname=postgres", MAIN],
      ["service=wide", SCRAM],
      ["postgres://", STANDBY, { PGSERVICE: "dev" }],
      ["service=prod", STANDBY, { PGSERVICEFILE: "$HOME/own.conf" }],
      ["host=127.0.0.1 port = $MAIN user=scram password='a b\\'c'", SCRAM],
      ["port=$MAIN user=scram password=a\\ b'c", SCRAM],
      ["host=$SOCKET port=$MAIN sslmode=require", "main postgres kirke clear"],
      ["postgres://127.0.0.1:$CLOSED,127.0.0.1:$STANDBY,127.0.0.1:$MAIN", STANDBY],
      ["host=127.0.0.1,127.0.0.1 port=$SILENT,$MAIN connect_timeout=2", MAIN],
      ["host=$HOME,127.0.0.1 port=$MAIN", MAIN],
      ["postgres://", MAIN, { PGHOST: "127.0.0.1,127.0.0.1", PGPORT: "$CLOSED,$MAIN" }],
      ["host=localhost hostaddr=127.0.0.1 port=$MAIN", MAIN],
      ["host=$HOME port=$MAIN", MAIN, { PGHOSTADDR: "127.0.0.1" }],
      [`${reversed}?target_session_attrs=read-write`, MAIN],
      [`${reversed}?target_session_attrs=primary`, MAIN],
      [`${both}?target_session_attrs=read-only`, STANDBY],
      [`${both}?target_session_attrs=prefer-standby`, STANDBY],
      [`${main}?target_session_attrs=prefer-standby`, MAIN],
      [both, STANDBY, { PGTARGETSESSIONATTRS: "standby" }],
      [`${scram}?sslmode=require&channel_binding=require`, SCRAM],
      [`${scram}?channel_binding=disable&require_auth=scram-sha-256,md5`, SCRAM],
      [`${main}?require_auth=!password`, MAIN],
      [`${main}?user=plain`, "main postgres plain TLSv1.3"],
      [`${main}?user=scram&passfile=$HOME/ownpass`, SCRAM],
      [`${main}?user=scram`, SCRAM, { PGPASSWORD: "a b'c" }],
      [`${main}?user=clear`, "main postgres clear clear"],
      [`${main}?sslmode=allow`, "main postgres kirke clear"],
      [`${scram}?sslmode=allow`, SCRAM],
      [`${main}?sslmode=verify-full&sslrootcert=$HOME/root.crt&sslsni=0`, MAIN],
      [`${main}?sslmode=require&sslnegotiation=direct`, MAIN],
      [`${main}?ssl_max_protocol_version=TLSv1.2`, "main postgres kirke TLSv1.2"],
      [
        "port=$MAIN user=signed sslcert=$HOME/client.crt sslkey=$HOME/client.key sslpassword=open",
        "main postgres signed TLSv1.3",
      ],
      [`${main}?gssencmode=disable&keepalives_idle=5&keepalives_count=3&sslcompression=0`, MAIN],
    ])("%s leads where it leads psql", async (location, expected, variables) => {
      setVariables(variables);
      expect([await kirke(location), await psql(location)]).toEqual([expected, expected]);
    });

    test.each([
      [`${main}?sslmod=require`, /"sslmod" is not a setting.*Did you mean "sslmode"/],
      ["port=$MAIN dbnam=shop", /"dbnam" is not a setting.*Did you mean "dbname"/],
      [`${main}?sslmode=requir`, /not a TLS mode/],
      [`${main}?sslmode=`, /not a TLS mode/],
      [`${main}?sslmode`, /has no "="/],
      [`${main}?channel_binding=required`, /channel_binding.*Did you mean "require"/],
      [`${main}?target_session_attrs=writer`, /target_session_attrs has a value/],
      [`${main}?connect_timeout=soon`, /whole number/],
      ["service=prd", /no Postgres service "prd".*Did you mean "prod"/],
      ["service=typo", /"prot" is not a setting/, { PGSERVICEFILE: "$HOME/own.conf" }],
      ["service=spaced", /line 6 of .*own.conf/, { PGSERVICEFILE: "$HOME/own.conf" }],
      ["service=prod", /cannot read .*absent/, { PGSERVICEFILE: "$HOME/absent" }],
      ["port=$MAIN password='open", /not a list of name=value/],
      ["host=127.0.0.1 port=$MAIN,$STANDBY", /2 ports do not match 1 host/],
      ["host=127.0.0.1,127.0.0.1 hostaddr=127.0.0.1 port=$MAIN", /2 hosts do not match/],
      ["hostaddr=localhost port=$MAIN", /must be an IP address/],
      ["host=127.0.0.1 port=none", /port of a location/],
      [`${main},127.0.0.1:$CLOSED?target_session_attrs=standby`, /not a standby.*ECONNREFUSED/],
      ["postgres://127.0.0.1:$STANDBY?target_session_attrs=read-write", /it is not read-write/],
      [`${both}?user=scram&password=wrong`, /password authentication failed/],
      [`${main}?channel_binding=require`, /channel_binding is required, but the server asks for no password/],
      [`${main}?user=plain`, /channel_binding is required.*password authentication/, { PGCHANNELBINDING: "require" }],
      [`${main}?user=plain&require_auth=scram-sha-256`, /password authentication, which require_auth forbids/],
      [`${main}?require_auth=!none`, /asks for no password, which require_auth forbids/],
      [`${main}?require_auth=md5,!none`, /cannot mix/],
      [`${main}?user=scram&passfile=$HOME/openpass`, /wants a password/],
      ["postgres://127.0.0.1:$STANDBY", /does not support SSL/, { PGREQUIRESSL: "1" }],
      [`${main}?sslmode=require&sslrootcert=$HOME/other.crt`, /self-signed|signature/],
      [`${main}?sslmode=require`, /self-signed|signature/, { HOME: "$HOME/other" }],
      ["host=localhost hostaddr=127.0.0.1 port=$MAIN sslmode=verify-full sslrootcert=$HOME/root.crt", /localhost/],
      [`${main}?sslmode=verify-ca&sslrootcert=$HOME/root.crt&sslcrl=$HOME/revoked.crl`, /revoked/],
      [`${main}?sslnegotiation=direct`, /needs an sslmode/],
      [`${main}?gssencmode=require`, /cannot obey the setting gssencmode/],
      ["host=$SOCKET port=$MAIN requirepeer=someone", /cannot obey the setting requirepeer/],
    ])("%s is refused, as by psql", async (location, pattern, variables) => {
      setVariables(variables);
      await expect(kirke(location).catch(({ message, hint }) => `refused: ${message} ${hint}`)).resolves.toMatch(
        pattern,
      );
      await expect(psql(location)).rejects.toMatchObject({ code: 2 });
    });

    test("a server that demands Kerberos is an error that says so", async () => {
      setVariables();
      await expect(kirke(`${main}?user=kerberos`)).rejects.toThrow(/GSSAPI/);
    });

    test("an abort stops the statement on the server that was reached", async () => {
      setVariables();
      const stop = new AbortController();
      const location = at(fill("host=$HOME,$HOME hostaddr=127.0.0.1,127.0.0.1 port=$CLOSED,$MAIN"));
      const running = location.execute("select pg_sleep(600)", {}, { signal: stop.signal }).catch((error) => error);
      const sleepers = () => kirke(main, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'");
      await expect.poll(sleepers, { timeout: 30_000 }).toBe(1);
      stop.abort(new Error("stopped"));
      expect(await running).toMatchObject({ message: "stopped" });
      await expect.poll(sleepers, { timeout: 30_000 }).toBe(0);
    });

    test("sets the session up as psql does", async () => {
      setVariables({ PGTZ: "Asia/Tokyo", PGAPPNAME: "nightly", PGOPTIONS: "-c work_mem=7MB" });
      const query =
        "select concat_ws(' ', current_setting('timezone'), current_setting('application_name'), current_setting('work_mem'))";
      expect([await kirke(main, query), await psql(main, query)]).toEqual(Array(2).fill("Asia/Tokyo nightly 7MB"));
    });

    test("with load_balance_hosts, spreads tasks over the servers and keeps each on one", async () => {
      setVariables();
      const reached = new Set();
      for (let tries = 0; tries < 60 && reached.size < 2; tries++) {
        const database = at(fill(`${both}?load_balance_hosts=random`));
        const [[first]] = await database.query(WHO);
        for (let again = 0; again < 3; again++) expect(await database.query(WHO)).toEqual([[first]]);
        reached.add(first);
      }
      expect(reached).toEqual(new Set([MAIN, STANDBY]));
    });

    describe("in another driver's spelling", () => {
      test.each([
        [`${main}?schema=sales&pgbouncer=true&connection_limit=1`, "select n from t", 1],
        ["jdbc:postgresql://127.0.0.1:$MAIN/postgres?currentSchema=sales&ApplicationName=a", "select n from t", 1],
        ["postgresql+asyncpg://127.0.0.1:$MAIN?ssl=require", WHO, MAIN],
        [`${main}?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory`, WHO, MAIN],
        [`${reversed}?targetServerType=primary`, WHO, MAIN],
      ])("%s works", async (location, query, expected) => {
        setVariables();
        expect(await kirke(location, query)).toBe(expected);
      });

      test.each([
        [`${main}?ssl=true`, /self-signed/],
        [`${main}?ssl`, /self-signed/],
        [`${main}?sslaccept=strict`, /self-signed/],
        [`${main}?sslcert=$HOME/server.crt`, /without its key/],
        [`${main}?sslidentity=a.p12`, /cannot obey the setting sslidentity/],
      ])("%s is no weaker than there", async (location, pattern) => {
        setVariables();
        await expect(kirke(location)).rejects.toThrow(pattern);
      });

      test("readOnly=true forbids a write", async () => {
        setVariables();
        await expect(at(fill(`${main}?readOnly=true`)).execute("create table t ()")).rejects.toThrow(/read-only/);
      });
    });
  },
);
