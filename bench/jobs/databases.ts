import { equal, match } from "node:assert";
import { execFileSync, execSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { checksumSql, Data } from "../data.ts";
import type { Job, Runner } from "../job.ts";
import { type DatabaseServer, server } from "../servers.ts";
import { executable, folder, inFolder, kirke, pipeline, remove } from "../workspace.ts";

const mysqlTypes = { timestamp: "datetime" };
const mariadb = ({ port }: DatabaseServer, url: string): string =>
  `mariadb --no-defaults --local-infile --default-character-set=utf8mb4 -h 127.0.0.1 -P ${port} -u root ${url.split("/").at(-1)}`;
const shell = (line: string): unknown => execSync(line, { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });

function loadData(data: Data, file: string): string {
  const values = data.names.map((name) =>
    name === "active" ? "active = @active = 'true'" : `${name} = nullif(@${name}, '')`,
  );
  const plain = (name: string): boolean => !["active", "note", "body", "extra"].includes(name);
  return `load data local infile '${file}' into table t character set utf8mb4 fields terminated by ',' optionally enclosed by '\\"' escaped by ''
    ignore 1 lines (${data.names.map((name) => (plain(name) ? name : `@${name}`))}) set ${values.filter((_, at) => !plain(data.names[at]!))}`;
}

const sources = new Map<string, string>();

/** A database whose table `t` holds the rows, with a primary key. */
async function filled(kind: "postgres" | "mysql", data: Data): Promise<string> {
  const name = `${kind}_${data.shape}_${data.rows}`;
  if (sources.has(name)) return sources.get(name)!;
  const database = await server(kind);
  const [url, file] = [await database.freshDatabase(name), await data.file("csv")];
  await database.query(
    url,
    `create table t (${data.definition(kind === "mysql" ? mysqlTypes : {})}, primary key (id))`,
  );
  shell(
    kind === "mysql"
      ? `${mariadb(database, url)} -e "${loadData(data, file)}"`
      : `psql ${url} -c "\\copy t from ${file} csv header" -c "vacuum analyze t"`,
  );
  sources.set(name, url);
  return url;
}

/** An empty database, with what empties it again and what checks its table `t`. */
async function target(
  kind: "postgres" | "mysql",
  data: Data,
): Promise<{ url: string; reset(create?: string): Promise<unknown>; check: Runner["check"] }> {
  const database = await server(kind);
  const [url, matches] = [await database.freshDatabase(), await data.expect()];
  const emptied =
    kind === "mysql" ? "drop table if exists t" : "drop schema public cascade; create schema public; checkpoint";
  return {
    url,
    async reset(create) {
      for (const statement of emptied.split(";")) await database.query(url, statement);
      return create && database.query(url, create);
    },
    check: async () => matches((await database.query(url, checksumSql("t", { length: "char_length" })))[0]!),
  };
}

/** pgloader names the target's schema after the MySQL database, unless it is told otherwise. */
function pgloader(from: string, to: string): string {
  const schema = from.split("/").at(-1);
  return `echo "load database from ${from} into ${to} alter schema '${schema}' rename to 'public';" > job.load && pgloader --dynamic-space-size 4096 -q job.load`;
}

/** A copy of the database that `fill` makes and names, after which `query` must give `expected`. */
function wholeDatabase(
  name: string,
  fill: (mysql: DatabaseServer) => Promise<string> | string,
  query: string,
  expected: string,
): Job {
  return {
    name: `${name}, MySQL → Postgres`,
    needs: ["psql", "mariadb", "pgloader"],
    fixed: true,
    async prepare(data) {
      const from = await fill(await server("mysql"));
      const postgres = await server("postgres");
      const { url, reset } = await target("postgres", data);
      const check = async (): Promise<void> => equal(String(await postgres.query(url, query)), expected);
      return {
        kirke: { command: kirke("copy", from, url), before: reset, check },
        peers: [{ name: "pgloader", command: pgloader(from, url), before: reset, check, faster: 2 }],
      };
    },
  };
}

export const databaseJobs: Job[] = [
  {
    name: "CSV → Postgres",
    needs: ["psql"],
    async prepare(data) {
      const [file, { url, reset, check }] = [await data.file("csv"), await target("postgres", data)];
      return {
        kirke: { command: kirke("copy", file, url, "--table", "t"), before: reset, check },
        peers: [
          {
            name: "psql \\copy",
            command: ["psql", url, "-c", `\\copy t from ${file} csv header`],
            before: () => reset(`create table t (${data.definition()})`),
            check,
            within: 1.15,
          },
        ],
        stop: reset,
      };
    },
  },
  {
    name: "MySQL → Postgres",
    needs: ["psql", "mariadb", "pgloader"],
    async prepare(data) {
      const [from, { url, reset, check }] = [await filled("mysql", data), await target("postgres", data)];
      const piped = `${mariadb(await server("mysql"), from)} --quick -N -e "select * from t" | psql ${url} -c "copy t from stdin (null 'NULL')" -c "alter table t add primary key (id)"`;
      return {
        kirke: { command: kirke("copy", from, url), before: reset, check },
        peers: [
          { name: "pgloader", command: pgloader(from, url), before: reset, check, faster: 4 },
          {
            name: "mariadb piped into psql",
            command: piped,
            before: () => reset(`create table t (${data.definition()})`),
            check,
          },
        ],
        stop: reset,
      };
    },
  },
  {
    name: "Postgres → Postgres",
    needs: ["psql"],
    async prepare(data) {
      const [from, { url, reset, check }] = [await filled("postgres", data), await target("postgres", data)];
      const piped = `psql ${from} -c "copy t to stdout binary" | psql ${url} -c "copy t from stdin binary" -c "alter table t add primary key (id)"`;
      return {
        kirke: { command: kirke("copy", from, url), before: reset, check },
        peers: [
          {
            name: "two piped psql",
            command: piped,
            before: () => reset(`create table t (${data.definition()})`),
            check,
            within: 1.1,
          },
        ],
        stop: reset,
      };
    },
  },
  {
    name: "CSV → a full table in Postgres, as a replace",
    needs: ["psql"],
    fixed: true,
    async prepare(data) {
      const [file, { url, reset, check }] = [await data.file("csv"), await target("postgres", data)];
      const load = `\\copy t from ${file} csv header`;
      const before = async (): Promise<void> => {
        await reset(`create table t (${data.definition()}, primary key (id))`);
        shell(`psql ${url} -v ON_ERROR_STOP=1 -c "${load}" -c "vacuum t" -c checkpoint`);
      };
      const command = ["psql", url, "-1", "-c", "delete from t", "-c", load];
      return {
        kirke: { command: kirke("copy", file, url, "--table", "t", "--mode", "replace"), before, check },
        peers: [{ name: "psql, DELETE and \\copy", command, before, check }],
        stop: reset,
      };
    },
  },
  {
    name: "SQL → Postgres, with convert",
    needs: ["psql"],
    fixed: true,
    async prepare(data) {
      const [postgres, { url, reset }] = [await server("postgres"), await target("postgres", data)];
      const milliseconds = "1700000000000 + i * 1001";
      const load = (value: string, options: string): Omit<Runner, "name"> => ({
        command: pipeline(`const rows = sql\`select i as id, ${value} as seen from range(${data.rows}) t(i)\`;
          export const saved = write(rows, "${url}", { table: "t", ${options} });`),
        before: () => reset("create table t (id bigint, seen timestamp)"),
        check: async () =>
          equal(
            String(
              await postgres.query(
                url,
                "select count(*) from t where extract(epoch from seen) * 1000 = 1700000000000 + id * 1001",
              ),
            ),
            `${data.rows}`,
          ),
      });
      return {
        kirke: load(milliseconds, 'convert: { seen: "epoch-ms" }'),
        peers: [{ name: "converted in SQL", ...load(`epoch_ms(${milliseconds})`, "") }],
        stop: reset,
      };
    },
  },
  {
    name: "Postgres → Parquet",
    needs: ["psql"],
    async prepare(data) {
      const from = await filled("postgres", data);
      return {
        kirke: {
          command: kirke("copy", from, "out.parquet", "--table", "t"),
          before: () => remove("out.parquet"),
          check: await data.expectFile("out.parquet"),
        },
        peers: [
          {
            name: "psql COPY to a file",
            command: ["psql", from, "-c", "\\copy t to out.csv csv header"],
            before: () => remove("out.csv"),
            check: await data.expectFile("out.csv"),
            within: 1.5,
          },
        ],
      };
    },
  },
  {
    name: "CSV → MySQL",
    needs: ["mariadb"],
    async prepare(data) {
      const [file, { url, reset, check }] = [await data.file("csv"), await target("mysql", data)];
      const command = `${mariadb(await server("mysql"), url)} -e "${loadData(data, file)}"`;
      return {
        kirke: { command: kirke("copy", file, url, "--table", "t"), before: reset, check },
        peers: [
          {
            name: "LOAD DATA",
            command,
            before: () => reset(`create table t (${data.definition(mysqlTypes)})`),
            check,
            within: 1.25,
          },
        ],
        stop: reset,
      };
    },
  },
  {
    name: "CSV → SQLite",
    needs: ["sqlite3"],
    async prepare(data) {
      const [file, matches] = [await data.file("csv"), await data.expect()];
      const check = (): void => {
        using database = new DatabaseSync(inFolder("out.sqlite"));
        // The sqlite3 shell cannot tell NULL from empty text.
        matches(
          Object.values(
            database
              .prepare(checksumSql("(select id, email, amount, nullif(note, '') as note from t)", { code: "unicode" }))
              .get()!,
          ),
        );
      };
      const before = (): void => remove("out.sqlite");
      const imported = [
        "sqlite3",
        "out.sqlite",
        `create table t (${data.definition()})`,
        `.import --csv --skip 1 ${file} t`,
      ];
      const peer =
        data.rows > 1000
          ? { name: "sqlite3 .import", command: imported, before, check, within: 1.25 }
          : { name: "node -e 0", command: [process.execPath, "-e", "0"], check() {}, within: 6 };
      return { kirke: { command: kirke("copy", file, "out.sqlite", "--table", "t"), before, check }, peers: [peer] };
    },
  },
  {
    name: "kirke diff of two tables",
    needs: ["psql", "mariadb"],
    async prepare(data) {
      const [a, b] = [await filled("postgres", data), await filled("mysql", data)];
      const both = `psql ${a} -c "\\copy t to a.txt" && ${mariadb(await server("mysql"), b)} --quick -e "select * from t" > b.txt`;
      const check = (): void =>
        equal(Math.min(statSync(inFolder("a.txt")).size, statSync(inFolder("b.txt")).size) > data.rows * 30, true);
      return {
        // It exits with 1 if it finds a difference.
        kirke: { command: kirke("diff", a, b, "--table", "t"), check() {} },
        peers: [{ name: "psql and mariadb reading both", command: both, check, within: 1.5 }],
      };
    },
  },
  wholeDatabase(
    "Sakila",
    (mysql) => {
      if (!process.env.KIRKE_TEST_DATA) throw new Error("KIRKE_TEST_DATA must name the folder that holds sakila-mysql");
      for (const part of ["schema", "data"])
        shell(
          `${mariadb(mysql, mysql.url)} < ${join(process.env.KIRKE_TEST_DATA, `sakila-mysql/sakila-mv-${part}.sql`)}`,
        );
      return mysql.url.replace(/mysql$/, "sakila");
    },
    "select count(*), (select count(*) from pg_constraint where contype = 'f') from payment",
    "16049,22",
  ),
  wholeDatabase(
    "500 small tables",
    async (mysql) => {
      const from = await mysql.freshDatabase("small_tables");
      const table = (n: number): string =>
        `create table t${n} (id int primary key, name varchar(40)); insert into t${n} select seq, concat('name ', seq) from seq_1_to_100`;
      await mysql.query(from, Array.from({ length: 500 }, (_, n) => table(n)).join(";"));
      return from;
    },
    "select count(*), (select count(*) from pg_tables where schemaname = 'public') from t499",
    "100,500",
  ),
  ...(["postgres", "mysql"] as const).map(
    (kind): Job => ({
      name: `Merge 100 rows into 1,000,000 in ${kind === "mysql" ? "MySQL" : "Postgres"}`,
      needs: [kind === "mysql" ? "mariadb" : "psql"],
      fixed: true,
      async prepare(data) {
        const [batch, database] = [await new Data("mixed", 100).file("parquet"), await server(kind)];
        const merge = async (into: Data): Promise<Omit<Runner, "name">> => {
          const [url, matches] = [await filled(kind, into), await into.expect()];
          return {
            command: kirke("copy", batch, url, "--table", "t", "--mode", "merge", "--key", "id"),
            before: () => database.query(url, "update t set amount = 0 where id <= 100"),
            check: async () => matches((await database.query(url, checksumSql("t", { length: "char_length" })))[0]!),
          };
        };
        return {
          kirke: await merge(data),
          peers: [{ name: "into 1,000", ...(await merge(new Data("mixed", 1000))), within: 1.5 }],
        };
      },
    }),
  ),
  {
    name: "Merge 1,000,000 rows into Postgres, as a dry run",
    needs: ["psql"],
    fixed: true,
    async prepare(data) {
      const merge = [
        "copy",
        await data.file("csv"),
        await filled("postgres", data),
        "--table",
        "t",
        "--mode",
        "merge",
        "--key",
        "id",
      ];
      const runner = (...flags: string[]): Omit<Runner, "name"> => ({
        command: `${executable} ${[...merge, ...flags].join(" ")} 2>&1`,
        check: (output) => match(output, /1,000,000 rows/),
      });
      return { kirke: runner("--dry-run"), peers: [{ name: "the merge itself", ...runner(), within: 1 }] };
    },
  },
  {
    name: "Cursor with 100 new rows among 1,000,000",
    needs: ["psql"],
    fixed: true,
    async prepare(data) {
      const postgres = await server("postgres");
      const sync = async (rows: Data): Promise<Omit<Runner, "name">> => {
        const url = await postgres.freshDatabase();
        await postgres.query(
          url,
          `create table t as select generate_series(1, ${rows.rows}) as id, 'text' as note; create index on t (id); analyze t`,
        );
        const command = pipeline(
          `export const saved = copy("${url}", "new_${rows.rows}.csv", { table: "t", cursor: "id" });`,
        );
        execFileSync(command[0]!, command.slice(1), { cwd: folder, stdio: "ignore" });
        return {
          command,
          before: () =>
            postgres
              .query(url, "insert into t select (select max(id) from t) + generate_series(1, 100), 'text'")
              .then(() => remove(`new_${rows.rows}.csv`)),
          check: () => equal(execSync(`wc -l < new_${rows.rows}.csv`, { cwd: folder }).toString().trim(), "101"),
        };
      };
      return {
        kirke: await sync(data),
        peers: [{ name: "among 1,000", ...(await sync(new Data("mixed", 1000))), within: 1.2 }],
      };
    },
  },
];
