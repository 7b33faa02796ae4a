import { expect, test } from "vitest";
import { needsOf, testDatabases } from "../../../../test/databases.ts";
import { describeWith } from "../../../../test/servers/server.ts";

const { fresh, staging } = testDatabases();
const FAMILY = `create table users (email text); create table staff (role text) inherits (users);
  create table admins () inherits (staff); create table other (email text);
  insert into users values ('u'); insert into staff values ('s'); insert into admins values ('a')`;
const mask = () => {};
const hooks = {
  reshape: async (entry, rows) => ({
    table: async () => staging.select(`select * replace ('by ${entry}' as email) from (${(await rows.table()).sql})`),
  }),
};

async function copied(from, options) {
  const to = await fresh("sqlite");
  const { written, seen } = await from.copyTo(to, { ...options, hooks });
  const emails = {};
  for (const { table } of written) emails[table] = (await to.query(`select email from ${table} order by 1`)).join();
  return { emails, notices: seen.notices.join("\n") };
}

describeWith(needsOf.postgres, "a parent's entry in tables", () => {
  test.each([
    [{ tables: { users: mask } }, { users: "by users", staff: "by users", admins: "by users", other: "" }, /also ran/],
    [{ tables: { users: false } }, { other: "" }, /left out.*"admins", "staff"/],
    [{ tables: { users: mask, staff: mask } }, { users: "by users", staff: "by staff", admins: "by staff", other: "" }],
    [{ tables: { users: false, staff: true } }, { staff: "s", admins: "a", other: "" }],
    [{ tables: { users: mask }, include: ["staff"] }, { staff: "by users,by users" }],
    [{ tables: { users: mask, staff: false }, include: ["admins"] }, { admins: "by users" }],
    [{ tables: { users: false }, include: ["staff"] }, { staff: "a,s" }],
  ])("holds for the children that have none: %o", async (options, expected, notice = /^/) => {
    const { emails, notices } = await copied(await fresh("postgres", FAMILY), options);
    expect(emails).toEqual(expected);
    expect(notices).toMatch(notice);
  });

  test("is not bypassed by way of a child's other parent", async () => {
    const from = await fresh("postgres", `${FAMILY}; alter table admins inherit other`);
    for (const options of [{ tables: { users: mask, other: mask } }, { tables: { users: mask }, include: ["other"] }])
      await expect(copied(from, options)).rejects.toThrow('"admins" inherits from several tables');
    expect((await copied(from, { tables: { users: false }, include: ["other"] })).emails).toEqual({ other: "" });
    expect((await copied(from, { tables: { users: mask } })).emails).toMatchObject({ admins: "by users", other: "" });
  });
});
