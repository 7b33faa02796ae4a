import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { connectorFixtures } from "../../test/connector-fixtures.ts";
import { testDatabases } from "../../test/databases.ts";
import { describeWith } from "../../test/servers/server.ts";
import { Decimal } from "../common/decimal.ts";
import { findFormat } from "../formats/catalog.ts";
import { problemsOf } from "../graph/option-checks.ts";
import { readOptionNames, writeOptionNames } from "../graph/option-kinds.ts";
import { read, run, write } from "../index.ts";
import { allRows } from "../staging/read-rows.ts";
import { specificOptions } from "./applicable-options.ts";
import { parseLocation } from "./parse-location.ts";
import { descriptors } from "./registry.ts";

// What every connector must do. Its descriptor says which of these tests it gets, and its fixture gives the targets.
// sql/contract.test.ts goes on from here for the databases.

const databases = testDatabases();
const fixtures = connectorFixtures(databases);
const allModes = [...new Set(descriptors.flatMap(({ modes }) => modes))];

const texts = ["00501", "", null, " a ", 'say "hi", \\ then\nbreak', "NULL", "\\N", "=1+1", "åß中😀", "1e5", "true"];
const awkward = texts.map((text, id) => ({
  id,
  text,
  large: id % 2 ? 9223372036854775807n : null,
  amount: id % 3 ? new Decimal("-12345678901234567890.123456789") : null,
  day: id % 2 ? "1969-12-31" : "2024-02-29",
}));
const row = (id, name) => ({ id, name });
const old = [row(1, "a"), row(2, "b")];
const added = [row(2, "c"), row(3, "d")];
const afterAdding = { replace: added, append: [...old, ...added], merge: [old[0], ...added] };
const many = (id) => `select ${id} as id, 'x' as name from range(10, 6000)`;

/** The task with some value for an option that its own checks accept, so that only its location can refuse it. */
function withOption(taskOf, name) {
  const values = ["x", ",", "\n", "csv", "plain", "off", true, false, 1, ["x"], {}];
  return values.map((value) => taskOf({ [name]: value })).find((task) => problemsOf(task).length === 0);
}

beforeEach(() => vi.stubEnv("KIRKE_STATE", tempFolder()));

test("every connector has a fixture", () => {
  expect(Object.keys(fixtures).sort()).toEqual(descriptors.map(({ kind }) => kind).sort());
});

test("no scheme, extension or keyword belongs to two connectors", () => {
  for (const field of ["schemes", "extensions", "keywords"]) {
    const claimed = descriptors.flatMap((descriptor) => descriptor[field] ?? []);
    expect(claimed).toEqual([...new Set(claimed)]);
  }
});

/** The tests of one connector, for targets that `newTarget` makes. */
function testContract(descriptor, newTarget) {
  const { modes, capabilities } = descriptor;

  async function target(rows) {
    const { url, options = {}, missing, inMode = {}, compacts, longNumbersAsText } = await newTarget();
    const [connector, location] = [await descriptor.load(), parseLocation(url)];
    expect(location.descriptor).toBe(descriptor);
    const call = async (work, settings) =>
      (await databases.task(async (io) => ({ value: await work(io) }), settings)).value;
    const writing = (mode) => inMode[mode] ?? [url, { ...options, mode, key: mode === "merge" ? "id" : undefined }];
    const self = {
      url,
      options,
      longNumbersAsText,
      write: async (rows, mode) => (await run(write(rows, ...writing(mode)))).results,
      /** Writes the rows of a query through the connector alone, with a context that `change` may alter. */
      writeQuery(sql, mode, settings, change = (io) => io) {
        const [url, options] = writing(mode);
        return call(
          (io) => connector.write({ table: () => io.staging.select(sql) }, parseLocation(url), options, change(io)),
          settings,
        );
      },
      async rows() {
        const rows = await call(async (io) =>
          allRows(io.staging, await io.staging.stage(await (await connector.read(location, options, io)).table())),
        );
        return rows.sort((a, b) => a.id - b.id);
      },
      /** The rows once the server has dropped those that a merge has replaced. */
      latest: async () =>
        compacts ? [...new Map((await self.rows()).map((row) => [row.id, row])).values()] : self.rows(),
      check: (use) => call((io) => connector.check(location, use, options, io)),
      checkMissing: () => call((io) => connector.check(parseLocation(missing[0]), "read", missing[1], io)),
      version: () => call((io) => connector.version?.(location, options, io)),
    };
    if (rows) await self.write(rows, compacts ? "merge" : undefined);
    return self;
  }

  test("gives back awkward values", async () => {
    const { rows, longNumbersAsText } = await target(awkward);
    const asText = (row) => ({
      ...row,
      large: row.large && String(row.large),
      amount: row.amount && String(row.amount),
    });
    expect(await rows()).toEqual(longNumbersAsText ? awkward.map(asText) : awkward);
  });

  test.each(modes)("writes in the mode %s", async (mode) => {
    const { write, rows, latest } = await target(old);
    expect(await write(added, mode)).toMatchObject({ rows: 2 });
    const found = await (mode === "merge" ? latest() : rows());
    expect(found.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(afterAdding[mode]);
  });

  if (descriptor.options.write.includes("key"))
    test("merges the new rows of a cursor, given a key and no mode", async () => {
      const { url, options, latest } = await target(old);
      const source = join(tempFolder({ "new.json": JSON.stringify(added) }), "new.json");
      await run(write(read(source, { cursor: "id" }), url, { ...options, key: "id" }));
      expect(await latest()).toEqual(afterAdding.merge);
    });

  test("refuses any other mode", async () => {
    const { write, rows } = await target(old);
    for (const mode of [...allModes.filter((mode) => !modes.includes(mode)), "upsert"])
      await expect(write(added, mode)).rejects.toMatchObject({ code: "usage", message: expect.stringContaining(mode) });
    expect(await rows()).toEqual(old);
  });

  test("refuses each option that it does not list", async () => {
    const { url, options } = await newTarget();
    const format = capabilities.holds === "files" ? findFormat({ label: url }) : undefined;
    for (const [use, names, taskOf] of [
      ["read", readOptionNames, (own) => read(url, { ...options, ...own })],
      ["write", writeOptionNames, (own) => write(old, url, { ...options, ...own })],
    ]) {
      const listed = [...descriptor.options[use], ...(format?.options[use] ?? [])];
      for (const name of names.filter((name) => specificOptions.has(name) && !listed.includes(name)))
        await expect(run(withOption(taskOf, name)), name).rejects.toThrow(`"${name}" does not apply to a ${use}`);
    }
  });

  test.each(modes)(
    "sends nothing in the mode %s on a dry run, a failure of the rows or an abort at the commit",
    async (mode) => {
      const { writeQuery, rows } = await target(old);
      const { written } = await writeQuery("select 7 as id, 'x' as name", mode, { dryRun: true });
      expect(written[0].preview).toBeDefined();
      await expect(writeQuery(many("if(range = 5000, error('boom'), range)"), mode)).rejects.toThrow("boom");
      const stop = new AbortController();
      const abort = async () => {
        stop.abort(new Error("stop"));
        stop.signal.throwIfAborted();
      };
      const aborted = writeQuery(many("range"), mode, { signal: stop.signal }, (io) => ({
        ...io,
        beforeCommit: abort,
      }));
      await expect(aborted).rejects.toThrow("stop");
      expect(await rows()).toEqual(old);
    },
  );

  test("stops a write of rows that never end when its signal aborts", async () => {
    const { writeQuery, rows } = await target(old);
    const endless = "select range as id, 'x' as name from range(1000000000000000) where hash(range) = 1";
    await expect(writeQuery(endless, "append", { signal: AbortSignal.timeout(100) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    expect(await rows()).toEqual(old);
  });

  test("takes a table with no rows", async () => {
    const { writeQuery, rows } = await target(old);
    await writeQuery(`${many("range")} where false`, "append");
    expect(await rows()).toEqual(old);
    if (!modes.includes("replace")) return;
    await writeQuery(`${many("range")} where false`, "replace");
    expect(await rows()).toEqual([]);
  });

  test("passes a check of what is there or can be made, and fails one of what is missing", async () => {
    const { check, checkMissing, write, rows } = await target();
    await check("write");
    await write(old);
    for (const use of ["read", "write"]) await check(use);
    await expect(checkMissing()).rejects.toMatchObject({ name: "KirkeError" });
    expect(await rows()).toEqual(old);
  });

  test("has a version that changes with the content alone, unless it is a database server", async () => {
    const { version, write } = await target(old);
    const [first, again] = [await version(), await version()];
    await write(added, "append");
    const versions = new Set([first, again, await version()]);
    if (capabilities.holds === "tables" && !capabilities.local) expect([...versions]).toEqual([undefined]);
    else expect([again, versions.size]).toEqual([first, 2]);
  });
}

for (const descriptor of descriptors.filter(({ kind }) => fixtures[kind])) {
  const { needs = {}, variants, setUp } = fixtures[descriptor.kind];
  describeWith(needs, descriptor.title, () => {
    const newTarget = setUp();
    if (!variants) testContract(descriptor, newTarget);
    for (const variant of variants ?? []) describe(variant, () => testContract(descriptor, () => newTarget(variant)));
  });
}
