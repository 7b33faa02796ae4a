import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { needsOf, testDatabases } from "../../../../../test/databases.ts";
import { describeWith } from "../../../../../test/servers/server.ts";
import { splitRows } from "../../read/unreadable.ts";
import { CSV, copyIn, copyOut } from "./copy.ts";

const { fresh } = testDatabases();

describeWith(needsOf.postgres, "COPY", () => {
  async function connect(url = undefined) {
    const client = new pg.Client({ connectionString: url ?? (await fresh("postgres")).url }).on("error", () => {});
    await client.connect();
    onTestFinished(() => client.end());
    return client;
  }
  const ask = async (client, sql) => (await client.query({ text: sql, rowMode: "array" })).rows[0][0];
  const series = (list, count) => `copy (select ${list} from generate_series(1, ${count}) n) to stdout`;
  const block = (text) => ({ bytes: Buffer.from(text), rows: 1 });
  const awkward = String.raw`n, null, repeat(E'a"\n,', case when n % 1000 = 0 then 100000 else n % 7 end)`;

  test("gives CSV in whole rows, whatever they hold and however long they are", async () => {
    const blocks = await Array.fromAsync(copyOut(await connect(), `${series(awkward, 20_000)} (${CSV})`));
    const rows = blocks.map(({ bytes }) => splitRows(bytes.toString()));
    expect(blocks.map((block) => block.rows)).toEqual(rows.map(({ length }) => length));
    expect(rows.flat().map(([n]) => Number(n))).toEqual(Array.from({ length: 20_000 }, (_, at) => at + 1));
  });

  test.each([0, 20_000])("counts %i binary rows on their way to another server", async (count) => {
    const [from, to] = [await connect(), await connect()];
    await to.query("create table t (n int, a text, b text)");
    const blocks = copyOut(from, `${series(awkward, count)} (format binary)`, { format: "binary" });
    expect(await copyIn(to, "copy t from stdin (format binary)", blocks, () => {})).toEqual({
      sent: count,
      stored: count,
    });
  });

  test("holds the server back while nothing is read, and frees the connection if the reader stops", async () => {
    const { url } = await fresh("postgres", "create sequence sent");
    const [client, other] = [await connect(url), await connect(url)];
    const blocks = copyOut(client, series("nextval('sent'), repeat('x', 1000)", 100_000));
    await blocks.next();
    const waits =
      "select count(*)::int from pg_stat_activity where datname = current_database() and wait_event = 'ClientWrite'";
    let [before, now] = [-1, 0];
    while (before !== now || !(await ask(other, waits)))
      [before, now] = [now, await ask(other, "select last_value::int, pg_sleep(0.1) from sent")];
    expect(now).toBeLessThan(50_000);
    await blocks.return();
    expect(await ask(client, "select 1")).toBe(1);
  });

  test("reports an error that comes before, amid or in place of the rows", async () => {
    const client = await connect();
    const read = (list) => Array.fromAsync(copyOut(client, series(list, 200_000)));
    await expect(read("nothing")).rejects.toMatchObject({ code: "task" });
    await expect(read("1 / (n - 150000)")).rejects.toMatchObject({ code: "data", message: "division by zero" });
    await expect(read("n = 150000 and pg_terminate_backend(pg_backend_pid())")).rejects.toMatchObject({ code: "io" });
  });

  test("stops sending at the server's error, and stores nothing after the source's", async () => {
    const client = await connect();
    await client.query("create table t (n int)");
    async function* endless(first) {
      for (yield block(first); ; ) yield block("1\n".repeat(50_000));
    }
    async function* broken(blocks) {
      yield* blocks;
      throw new RangeError("broken");
    }
    const load = (blocks, table = "t") => copyIn(client, `copy ${table} from stdin`, blocks, () => {});
    await expect(load(endless("x\n"))).rejects.toMatchObject({ code: "data", row: 1, column: "n" });
    await expect(load(endless("1\n"), "missing")).rejects.toMatchObject({ code: "task" });
    for (const blocks of [[], [block("1\n")]]) await expect(load(broken(blocks))).rejects.toThrow(RangeError);
    expect(await ask(client, "select count(*)::int from t")).toBe(0);
  });
});
