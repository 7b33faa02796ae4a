import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../test/databases.ts";
import { describeWith } from "../../../test/servers/server.ts";
import { defineTask, read, run, skip, sql, write } from "../../index.ts";

const databases = testDatabases();
const schema = [
  "create table users (id int primary key)",
  "create table orders (id int primary key, user_id int references users (id))",
];

/** Runs `work` while each transaction of a writer adds a user and that user's order. */
async function underWriter(database, work) {
  let [id, writing] = [0, true];
  const add = () =>
    database.execute([`insert into users values (${++id})`, `insert into orders values (${id}, ${id})`]);
  await add();
  const writer = (async () => {
    while (writing) await add();
  })();
  const moved = async () => {
    for (const from = id; id < from + 2; ) await new Promise((resolve) => setTimeout(resolve, 5));
    return 0;
  };
  try {
    await work(moved);
  } finally {
    writing = false;
    await writer;
  }
}

for (const engine of ["sqlite", "duckdb", "postgres", "mysql"]) {
  describeWith(needsOf[engine], `under a live writer, ${engine}`, () => {
    test("gives two tables of one write from one snapshot", async () => {
      const from = await databases.fresh(engine, schema);
      const to = await databases.fresh("sqlite", schema);
      const [users, orders] = ["users", "orders"].map((table) => read(from.url, { table }));
      await underWriter(from, async () => {
        for (let round = 0; round < 5; round++) {
          await run(write({ users, orders }, to.url, { mode: "replace" }), { concurrency: round % 2 ? 1 : undefined });
          expect(await to.query("select (select count(*) from users) - (select count(*) from orders)")).toEqual([[0]]);
        }
      });
    });

    test("gives a table and a query that waits for a function from one snapshot", async () => {
      const from = await databases.fresh(engine, schema);
      await underWriter(from, async (moved) => {
        const query = defineTask({ run: async () => `select * from orders where id > ${await moved()}` });
        const orphans = sql`from ${read(from.url, { query })} o anti join ${read(from.url, { table: "users" })} u on u.id = o.user_id`;
        expect((await run(orphans)).results).toEqual([]);
      });
    });
  });
}

test("a read that is ordered behind a write sees it", async () => {
  const { url } = await databases.fresh("sqlite", schema);
  const before = read(url, { table: "users" });
  const saved = write([{ id: 1 }], url, { table: "users", mode: "append", after: [before] });
  const { results } = await run({ before, after: read(url, { table: "users", after: [saved] }) });
  expect(results).toEqual({ before: [], after: [{ id: 1 }] });
});

test("a read that is skipped does not hold the others back", async () => {
  const { url } = await databases.fresh("sqlite", schema);
  const orders = read(url, { table: defineTask({ run: () => skip }) });
  expect((await run({ orders, users: read(url, { table: "users" }) })).results).toEqual({ users: [] });
});

test("an error belongs to the read at fault", async () => {
  const { url } = await databases.fresh("sqlite", schema);
  const tasks = { users: read(url, { table: "users" }), wrong: read(url, { table: "ordrs" }) };
  await expect(run(tasks)).rejects.toMatchObject({ task: "wrong", message: expect.stringContaining("ordrs") });
});

test("when one read is tried again, the others are read again with it", async () => {
  const database = await databases.fresh("duckdb", schema);
  const check = "select case when count(*) = 0 then error('not yet') else count(*) end as n from users";
  const tasks = {
    users: read(database.url, { table: "users" }),
    counted: read(database.url, { query: check, retries: { times: 5, delay: 200 } }),
  };
  const onEvent = ({ type, attempt }) => {
    if (type === "task-retry" && attempt === 1) void database.execute("insert into users values (1)");
  };
  expect((await run(tasks, { onEvent })).results).toEqual({ users: [{ id: 1 }], counted: [{ n: 1 }] });
});
