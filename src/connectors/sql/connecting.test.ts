import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { needsOf, testDatabases } from "../../../test/databases.ts";
import { startMysql } from "../../../test/servers/mysql.ts";
import { needsPgbouncer, startPgbouncer } from "../../../test/servers/pgbouncer.ts";
import { startPostgres } from "../../../test/servers/postgres.ts";
import { findProgram, freePort } from "../../../test/servers/programs.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { parseLocation } from "../parse-location.ts";
import { sqlConnector } from "./connector.ts";
import { urlPairs } from "./engines/server-address.ts";

const databases = testDatabases();
const { at, fresh } = databases;
const rows = [{ id: 1, name: "Ada" }];
const partsOf = (url) => Object.fromEntries(urlPairs(parseLocation(url)));
afterEach(() => vi.unstubAllEnvs());

test("a URL gives back any user, password and database that were escaped into it", async () => {
  const text = fc.string({ unit: "grapheme", minLength: 1 });
  const roundTrip = fc.property(text, text, text, (user, password, database) => {
    const [u, p, d] = [user, password, database].map(encodeURIComponent);
    expect(partsOf(`postgres://${u}:${p}@[::1]:5/${d}?a=b`)).toEqual({
      user,
      password,
      dbname: database,
      host: "::1",
      port: "5",
      a: "b",
    });
  });
  await fc.assert(roundTrip, { seed: 1 });
  expect(partsOf("mysql://me:p/a#s?s@w@db/shop")).toEqual({
    user: "me",
    password: "p/a#s?s@w",
    host: "db",
    dbname: "shop",
  });
});

test.each(["postgres", "mysql"])(
  "a refused connection to %s is one clear error, with no password in it",
  async (engine) => {
    const error = await at(`${engine}://me:hunter22@127.0.0.1:${await freePort()}/shop`)
      .read({})
      .catch((error) => error);
    expect(error).toMatchObject({ code: "io", message: expect.stringMatching(/^cannot connect to .*ECONNREFUSED/) });
    expect(error.message).not.toContain("hunter22");
  },
);

describeWith(needsOf.postgres, "Postgres", () => {
  test("is reached by jdbc: URLs, its socket and the PG* variables", async () => {
    const { port, socketFolder } = await databases.server("postgres");
    const who = "select current_user::text, inet_server_port()";
    expect(await at(`jdbc:postgresql://127.0.0.1:${port}/postgres?user=kirke`).query(who)).toEqual([["kirke", port]]);
    expect(
      await at(`postgres:///postgres?host=${socketFolder}&port=${port}`).read({
        query: "select 1 as n",
        username: "kirke",
      }),
    ).toEqual([{ n: 1 }]);
    for (const [name, value] of Object.entries({
      PGHOST: socketFolder,
      PGPORT: port,
      PGUSER: "kirke",
      PGDATABASE: "postgres",
    }))
      vi.stubEnv(name, value);
    expect(await at("postgres://").query(who)).toEqual([["kirke", null]]);
  });

  test("takes a write from a user who owns nothing", async () => {
    const db = await fresh(
      "postgres",
      "create table t (id serial primary key, name text); create user clerk; grant select, insert, update, delete on t to clerk; grant all on t_id_seq to clerk",
    );
    for (const mode of ["append", "merge", "replace"]) await db.write(rows, { table: "t", mode, username: "clerk" });
    expect(await db.read({})).toEqual(rows);
  });

  test("a whole copy fails rather than lack the rows that a policy hides", async () => {
    const db = await fresh(
      "postgres",
      "create table t as select 1 as n; alter table t enable row level security; create user viewer; grant select on t to viewer",
    );
    await expect(db.copyTo(await fresh("sqlite"), { source: { username: "viewer" } })).rejects.toThrow(
      /row-level security/,
    );
  });
});

describeWith({ ...needsOf.postgres, ...needsPgbouncer }, "PgBouncer in transaction mode", () => {
  test("carries every mode, a query and a whole copy", async ({ onTestFinished }) => {
    const pooler = await startPgbouncer(await databases.server("postgres"));
    onTestFinished(pooler.stop);
    const [db, other] = [await fresh("postgres"), await fresh("postgres")].map(({ url }) => at(pooler.through(url)));
    for (const mode of ["append", "merge", "merge", "replace"])
      await db.write(rows, { table: "t", mode, key: "id", returning: true });
    await db.copyTo(other);
    expect(await other.query("select name from t where id = $1", [1])).toEqual([["Ada"]]);
  });
});

describeWith(needsOf.mysql, "MySQL", () => {
  test("is reached by a user with a password, by jdbc: URLs and by its socket", async () => {
    const { port, socket } = await databases.server("mysql");
    const { url, execute } = await fresh("mysql");
    const name = url.split("/").at(-1);
    await execute(
      `create user clerk@localhost identified by 'p@ss/word', clerk@'127.0.0.1' identified by 'p@ss/word'; grant all on ${name}.* to clerk@localhost, clerk@'127.0.0.1'`,
    );
    await at(`mysql://clerk:p%40ss%2Fword@127.0.0.1:${port}/${name}`).write(rows, { table: "t" });
    await execute("flush privileges");
    expect(
      await at(`jdbc:mysql://127.0.0.1:${port}/${name}?user=clerk&useSSL=false&allowPublicKeyRetrieval=true`).read({
        password: "p@ss/word",
      }),
    ).toEqual(rows);
    expect(await at(`mysql://root@localhost/${name}?socket=${socket}`).read({})).toEqual(rows);
    await expect(at(`mysql://clerk:wrong@127.0.0.1:${port}/${name}`).read({})).rejects.toThrow(/Access denied/);
  });

  test("refuses a table that cannot roll back, and clears up after a killed run", async () => {
    const db = await fresh(
      "mysql",
      `create table old (id int, name text) engine = MyISAM; create table kirke_new_${"0".repeat(24)} (n int)`,
    );
    await expect(db.write(rows, { table: "old" })).rejects.toThrow(/MyISAM/);
    expect(await db.query("show tables")).toEqual([["old"]]);
  });
});

for (const engine of ["postgres", "mysql"]) {
  describeWith({ ...needsOf[engine], openssl: findProgram("openssl") }, `${engine} with TLS`, () => {
    test("uses it where it is offered, checks the certificate when asked to, and survives a restart in mid-load", async ({
      onTestFinished,
    }) => {
      const [cert, key] = ["crt", "key"].map((kind) => join(databases.folder, `${engine}.${kind}`));
      const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
      execFileSync(
        "openssl",
        ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-out", cert, "-keyout", key, ...subject],
        { stdio: "ignore" },
      );
      const prepare = (data, home) => {
        for (const [name, from] of [
          ["server.crt", cert],
          ["server.key", key],
        ]) {
          writeFileSync(join(data, name), readFileSync(from), { mode: 0o600 });
          home.own(join(data, name));
        }
      };
      for (const path of [databases.folder, cert, key]) chmodSync(path, 0o755);
      const server = await (engine === "postgres"
        ? startPostgres({ prepare, settings: { ssl: "on" } })
        : startMysql({ durable: true, settings: { "ssl-cert": cert, "ssl-key": key } }));
      onTestFinished(server.stop);
      const url = await server.freshDatabase();
      const query =
        engine === "postgres"
          ? "select cipher from pg_stat_ssl where pid = pg_backend_pid()"
          : "show status like 'Ssl_cipher'";
      const cipher = async (address, options) =>
        Object.values((await at(address).read({ query, ...options }))[0]).at(-1);
      expect(await cipher(url)).toMatch(/AES|CHACHA/);
      expect(await cipher(`${url}?sslmode=disable`)).toBeFalsy();
      await expect(cipher(url, { tls: true })).rejects.toThrow(/self-signed/);
      await expect(cipher(url, { tls: { ca: cert } })).rejects.toThrow(/IP|host/i);
      expect(await cipher(url.replace("127.0.0.1", "localhost"), { tls: { ca: cert } })).toMatch(/AES|CHACHA/);
      await expect((await fresh(engine)).read({ query, tls: true })).rejects.toThrow(/SSL|secure|certificate/);

      const db = at(url);
      await db.write(rows, { table: "t" });
      let restarted = null;
      const load = databases.task((io) => {
        const source = { table: () => io.staging.select("select range as id, 'x' as name from range(20000000)") };
        return sqlConnector.write(
          source,
          db.location,
          { table: "t", mode: "replace" },
          { ...io, progress: () => (restarted ??= server.restart()) },
        );
      });
      await expect(load).rejects.toMatchObject({ code: "io" });
      await restarted;
      expect(await db.read({})).toEqual(rows);
    });
  });
}

describe.each(["sqlite", "duckdb"])("a %s file", (engine) => {
  test("is not made by a read, a dry run or a failed write", async () => {
    const folder = join(databases.folder, `new-${engine}`);
    const db = at(join(folder, `deep/x.${engine}`));
    await expect(db.read({})).rejects.toThrow(/no such file/);
    await db.write(rows, { table: "t" }, { dryRun: true });
    await expect(db.write([...rows, ...rows], { table: "t", key: "id" })).rejects.toThrow(/cannot write/);
    expect(existsSync(folder)).toBe(false);
  });

  test("is left alone if it is something else", async () => {
    const db = await fresh(engine);
    writeFileSync(db.url, "not a database, but somebody's notes");
    await expect(db.write(rows, { table: "t" })).rejects.toThrow(/cannot open/);
    expect(readFileSync(db.url, "utf8")).toMatch(/notes/);
  });

  test("has a version that changes with its rows, and only then", async () => {
    const db = await fresh(engine, "create table t (id integer, name text)");
    const before = await sqlConnector.version(db.location);
    await db.read({});
    expect(await sqlConnector.version(db.location)).toBe(before);
    await db.write(rows, { table: "t" });
    expect(await sqlConnector.version(db.location)).not.toBe(before);
  });
});

test("a SQLite write waits for another program's lock", async () => {
  const db = await fresh("sqlite", "create table t (id integer, name text)");
  const script = `const db = new (require("node:sqlite").DatabaseSync)(process.argv[1]);
    db.exec("begin exclusive; insert into t values (0, 'first')"); console.log("held"); setTimeout(() => db.exec("commit"), 300)`;
  await once(spawn(process.execPath, ["-e", script, db.url]).stdout, "data");
  await db.write(rows, { table: "t", mode: "append" });
  expect(await db.query("select id from t")).toEqual([[0], [1]]);
});
