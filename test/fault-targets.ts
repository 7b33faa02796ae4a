import { readdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { GetObjectCommand, ListObjectsV2Command } from "@aws-sdk/client-s3";
import { DuckDBInstance } from "@duckdb/node-api";
import { writeFiles } from "./cli.ts";
import { serve } from "./servers/http.ts";

const summary = (from) => `select count(*), sum(id), sum(version) from ${from}`;
const summaryOf = (rows) => [
  rows.length,
  ...["id", "version"].map((name) => rows.reduce((sum, row) => sum + row[name], 0)),
];

async function duck(database, ...statements) {
  const instance = await DuckDBInstance.create(database);
  const connection = await instance.connect();
  try {
    const results = [];
    for (const sql of statements) results.push((await connection.runAndReadAll(sql)).getRows());
    return results;
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

let made = 0;
const filesIn = (cwd) => readdirSync(join(cwd, "target"));

/**
 * Each kind of target, read with a client of its own. `look(table)` gives the count and two sums of its rows, and the names of
 * all that is there, which must in the end be `only`.
 */
export function localTargets() {
  const file = (name) => ({
    name,
    only: [name],
    open: (cwd) => ({
      location: `target/${name}`,
      look: async () => [(await duck(":memory:", summary(`'${join(cwd, "target", name)}'`)))[0][0], filesIn(cwd)],
    }),
  });
  const sqlite = (cwd, table) => {
    const [sums, tables] = (() => {
      using database = new DatabaseSync(join(cwd, "target/t.sqlite"));
      return [
        Object.values(database.prepare(summary(table)).get()),
        database.prepare("select name from sqlite_master where type = 'table'").all(),
      ];
    })();
    return [sums, [...filesIn(cwd), ...tables.map(({ name }) => name)]];
  };
  const duckdb = async (cwd, table) => {
    const [[sums], tables] = await duck(
      join(cwd, "target/t.duckdb"),
      summary(table),
      "select table_name from duckdb_tables()",
    );
    return [sums, [...filesIn(cwd), ...tables.flat()]];
  };
  return [
    file("t.csv"),
    file("t.parquet"),
    {
      name: "SQLite",
      table: "t",
      only: ["t.sqlite", "t"],
      open: (cwd) => ({ location: "target/t.sqlite", look: (table = "t") => sqlite(cwd, table) }),
    },
    {
      name: "DuckDB",
      table: "t",
      only: ["t.duckdb", "t"],
      open: (cwd) => ({ location: "target/t.duckdb", look: (table = "t") => duckdb(cwd, table) }),
    },
  ];
}

export function serverTarget(name, server) {
  const schema =
    name === "Postgres" ? "table_schema not in ('pg_catalog', 'information_schema')" : "table_schema = database()";
  return {
    name,
    server,
    table: "t",
    only: ["t"],
    async open() {
      const location = await server.freshDatabase();
      const tables = async () =>
        (await server.query(location, `select table_name from information_schema.tables where ${schema}`)).flat();
      return {
        location,
        look: async (table = "t") => [(await server.query(location, summary(table)))[0], await tables()],
      };
    },
  };
}

export function s3Target({ client, bucket, url, env }) {
  return {
    name: "S3",
    env,
    only: ["t.csv"],
    open(cwd) {
      const prefix = `round-${++made}/`;
      async function look() {
        const { Body } = await client.send(new GetObjectCommand({ Bucket: bucket, Key: `${prefix}t.csv` }));
        writeFiles(cwd, { "fetched.csv": await Body.transformToByteArray() });
        const { Contents } = await client.send(new ListObjectsV2Command({ Bucket: bucket, Prefix: prefix }));
        return [
          (await duck(":memory:", summary(`'${join(cwd, "fetched.csv")}'`)))[0][0],
          Contents.map(({ Key }) => Key.slice(prefix.length)),
        ];
      }
      return { location: url(`${prefix}t.csv`), look };
    },
  };
}

/** With the thresholds forced low, even a small object is a multipart upload. */
export const multipartTarget = (s3) => ({
  ...s3Target(s3),
  name: "S3 in parts",
  env: { ...s3.env, KIRKE_THRESHOLDS: "low" },
});

/** A target that cannot roll back. `rows` gives all that it has been sent, and `inFlight` where a kill may repeat some. */
const lookAt = (rows) => async () => [summaryOf([...new Map((await rows()).map((row) => [row.id, row])).values()]), []];

export function kafkaTarget(kafka) {
  return {
    name: "Kafka",
    inFlight: /^kafka\./,
    only: [],
    open() {
      const topic = `round-${++made}`;
      const rows = async () => (await kafka.messages(topic)).map(({ payload }) => JSON.parse(payload));
      return { location: kafka.url(topic), rows, look: lookAt(rows) };
    },
  };
}

export const httpTarget = {
  name: "HTTP",
  inFlight: /^http\.(request\.after|acknowledge\.before)/,
  only: [],
  async open() {
    const { origin, requests } = await serve(() => ({}));
    const rows = async () => requests.flatMap(({ body }) => JSON.parse(body));
    return { location: `${origin}/rows`, rows, look: lookAt(rows) };
  },
};
