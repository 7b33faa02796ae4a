import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kirke, root, tempFolder } from "../test/cli.ts";
import { needsServers, testDatabases } from "../test/databases.ts";
import { describeWith } from "../test/servers/server.ts";

const databases = testDatabases();
const fixture = (name) => readFileSync(join(root, "fixtures", name), "utf8");

test("a copy for development has the keys, and no personal data is left in it or in the state", async () => {
  const cwd = tempFolder();
  for (let round = 0; round < 2; round++)
    expect(await kirke([join(root, "pipelines/dev-copy.ts")], { cwd })).toMatchObject({ code: 0 });
  const copy = databases.at(join(cwd, "out/dev.sqlite"));
  expect(
    await copy.query("select name, born, notes from visits v join patients p on p.id = patient_id order by v.id"),
  ).toEqual([
    ["Patient 1", "1984-01-01", "(removed)"],
    ["Patient 2", "1999-01-01", null],
    ["Patient 1", "1984-01-01", "(removed)"],
  ]);
  await expect(copy.execute("delete from patients")).rejects.toThrow(/FOREIGN KEY/);
  const files = globSync(["out/**", ".kirke/**"], { cwd })
    .map((file) => join(cwd, file))
    .filter((file) => statSync(file).isFile());
  expect(files.filter((file) => /private[ .-]/i.test(readFileSync(file, "latin1")))).toEqual([]);
});

describeWith(needsServers, "a legacy MySQL schema", () => {
  test("is reshaped into an existing Postgres one, and a second run changes nothing", async () => {
    const from = await databases.fresh("mysql", fixture("legacy-crm.mysql.sql"));
    const to = await databases.fresh("postgres", fixture("crm.postgres.sql"));
    const args = [join(root, "pipelines/reshape-crm.ts"), "--from", from.url, "--to", to.url];
    expect(await kirke([...args, "--dry-run"])).toMatchObject({ code: 0 });
    expect(await to.read({ table: "customers" })).toEqual([]);
    expect(await kirke(args)).toMatchObject({ code: 0, stderr: expect.stringContaining('2 zero dates in "Shipped"') });
    const again = await kirke([...args, "--print", "loaded"]);
    expect(JSON.parse(again.stdout)).toMatchObject({ rows: 7, inserted: 0, updated: 0 });
    const totals = `select c.name, o.id, o.status, o.shipped_on, sum(quantity * price) from customers c
      join orders o on o.customer_id = c.id join order_lines on order_id = o.id group by c.id, o.id order by o.id`;
    expect(await to.query(totals)).toEqual([
      ["Søndre Bakeri AS", 1001, "shipped", "2019-03-04", 489.88],
      ["Müller Werkzeug", 1002, "cancelled", null, 1200],
      ["Søndre Bakeri AS", 1007, "new", null, 125.94],
    ]);
    const { returned } = await to.write([{ customer_id: 1, status: "new", placed_at: "2024-01-01" }], {
      table: "orders",
      mode: "append",
      returning: ["id"],
    });
    expect(returned).toEqual([{ id: 1008 }]);
  });
});
