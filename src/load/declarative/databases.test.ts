import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { kirke, tempFolder } from "../../../test/cli.ts";
import { needsMysql, startMysql } from "../../../test/servers/mysql.ts";
import { needsPostgres, startPostgres } from "../../../test/servers/postgres.ts";
import { describeWith } from "../../../test/servers/server.ts";

const table = `create table foo (a text, b text, c integer);
  insert into foo values ('baz', 'a meme in a row', 1), ('baz', 'Plain', 2), ('other', 'meme', 3)`;

async function run(text, args = []) {
  const cwd = tempFolder({ "kirke.edn": text, "meme.json": '{"title": "meme", "tags": ["old meme"]}' });
  const result = await kirke(["kirke.edn", ...args], { cwd });
  return { ...result, json: (name) => JSON.parse(readFileSync(join(cwd, name), "utf8")) };
}

const grouped = (
  location,
) => `[{:params {:most 2 :url nil} :tasks [{:id "r" :type "reader" :output "o.json" :input [{${location}
  :query {:select [:f.a [[:count :*] :n] [[:max [:|| :f.b "!"]] :loud]] :from [[:foo :f]]
          :join [[{:select [:c] :from [:foo] :where [:in :c [1 2 3]]} :s] [:= :s.c :f.c]]
          :where [:and [:<= :f.c :?most] [:ilike :f.b "%pLAIN%"]]
          :group-by [:f.a] :having [:> [:count :*] 0] :order-by [[:n :desc]] :offset 0}}]}]}]`;
const groups = [{ a: "baz", n: 1, loud: "Plain!" }];

describeWith(needsMysql, "with MariaDB", () => {
  let server;
  let credentials;
  beforeAll(async () => {
    server = await startMysql();
    const user = "'reader@example.com'@'127.0.0.1'";
    await server.query(
      await server.freshDatabase("meme"),
      `${table}; create user ${user} identified by 'not a meme'; grant all on meme.* to ${user}`,
    );
    credentials = `:url "jdbc:mysql://127.0.0.1:${server.port}/meme" :username "reader@example.com" :password "not a meme"`;
  }, 60_000);
  afterAll(() => server?.stop());

  const migration = (from) => `[{:id "0b1f6c1e" :tasks [
    {:id "5d0c-1" :type "reader" :output ["5d0c-2"]
     :input ["file://meme.json"
             {:db-creds {${credentials}} :query {:select [:a :b :c] :from [${from}] :where [:= :f.a "baz"]}}]}
    {:id "5d0c-2" :type "converter" :params {:from "meme" :to "doge"} :output ["5d0c-3"]}
    {:id "5d0c-3" :type "writer" :output ["file://doge.json"]}]}]`;

  test("a file and a query are converted into one file", async () => {
    expect((await run(migration("[:foo :f]"))).json("doge.json")).toMatchObject([
      { title: "doge", tags: ["old doge"] },
      { a: "baz", b: "a doge in a row", c: 1 },
      { a: "baz", b: "Plain", c: 2 },
    ]);
  });

  test("an alias that is never declared gives the database's error, at the location's line", async () => {
    const { code, stderr } = await run(migration(":foo"));
    expect(stderr).toContain("Unknown column 'f.a'");
    expect(stderr).toContain("kirke.edn:4:14");
    expect(code).toBe(1);
  });

  test("a location with credentials alone reads the database's one table", async () => {
    const { json } = await run(`[{:tasks [{:id "r" :input {:locations [{${credentials}}]} :output "o.json"}]}]`);
    expect(json("o.json")).toHaveLength(3);
  });

  test("next.jdbc's keys make the URL", async () => {
    const creds = `{:dbtype "mysql" :host "127.0.0.1" :port ${server.port} :dbname "meme" :user "root"}`;
    expect((await run(grouped(`:db-creds ${creds}`), ["--url", "unused"])).json("o.json")).toEqual(groups);
  });
});

describeWith(needsPostgres, "with Postgres", () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
    await server.query(server.url, table);
  }, 60_000);
  afterAll(() => server?.stop());

  test("HoneySQL takes the dialect of a URL that is a param", async () => {
    expect((await run(grouped(":url #param url"), ["--url", server.url])).json("o.json")).toEqual(groups);
  });
});
