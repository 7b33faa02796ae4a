import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { kirke } from "../../../test/cli.ts";
import { testFiles } from "../../../test/files.ts";
import { testIo } from "../../../test/io.ts";
import { parseLocation } from "../parse-location.ts";
import { fileConnector } from "./connector.ts";

const { file, read, write, text, source, staging } = testFiles();
const old = [
  { id: 1, name: "a", n: 1 },
  { id: 2, name: "b", n: 2 },
];
const failing = "select if(range = 5000, error('boom'), range) as id from range(6000)";

describe.for(["csv", "csv.gz", "json", "json.gz", "jsonl", "yaml", "parquet", "xlsx"])("a .%s file", (extension) => {
  async function filled() {
    const path = file(`a.${extension}`);
    await write(old, path);
    return path;
  }

  test("is appended to by column name", async () => {
    const path = await filled();
    expect(await write([{ n: 2.5, id: 3 }], path, { mode: "append" })).toMatchObject({ rows: 1, inserted: 1 });
    await write([], path, { mode: "append" });
    await write([{ id: 4, more: "x" }], path, { mode: "append", addColumns: true });
    const all = [...old, { id: 3, name: null, n: 2.5 }, { id: 4, name: null, n: null, more: "x" }];
    expect((await read(path)).rows).toEqual(all.map((row) => ({ more: null, ...row })));
  });

  test("is merged into by key, and a second merge changes nothing", async () => {
    const path = await filled();
    const rows = [
      { id: 3, n: 0 },
      { id: 1, n: 8 },
      { id: 1, n: 9 },
    ];
    const options = { mode: "merge", key: "id" };
    expect(await write(rows, path, options)).toMatchObject({ rows: 3, inserted: 1, updated: 1, duplicates: 1 });
    expect(await write(rows, path, options)).toMatchObject({ inserted: 0, updated: 0 });
    await write([], path, options);
    expect((await read(path)).rows).toEqual([{ id: 1, name: "a", n: 9 }, old[1], { id: 3, name: null, n: 0 }]);
    await expect(write([{ id: 1 }, { id: null }], path, options)).rejects.toThrow('row 2 has no value in the key "id"');
  });

  test("is as it was after a failure or a dry run", async () => {
    const path = await filled();
    const before = fs.readFileSync(path);
    for (const mode of ["replace", "append", "merge"])
      await expect(write(failing, path, { mode, key: "id" })).rejects.toThrow("boom");
    const replace = await write([{ id: 7 }], path, { dryRun: true });
    expect(replace).toMatchObject({
      inserted: 1,
      deleted: 2,
      receipts: [],
      preview: { samples: { inserted: [{ id: 7 }] } },
    });
    const merge = await write([{ id: 2, name: "z" }], path, { dryRun: true, mode: "merge", key: "id" });
    expect(merge).toMatchObject({ updated: 1, preview: { samples: { updated: [{ name: "z" }] } } });
    expect([fs.readFileSync(path), fs.readdirSync(dirname(path))]).toEqual([before, [`a.${extension}`]]);
  });

  test("can be replaced with no rows", async () => {
    const path = await filled();
    await write([], path);
    expect((await read(path)).rows).toEqual([]);
    await write(old, path, { mode: "append" });
    expect((await read(path)).rows).toEqual(old);
  });

  test("is joined with others by column name, in the order of their numbers", async () => {
    const folder = dirname(file("x"));
    await write([{ id: 1.5, b: "x" }], join(folder, `p10.${extension}`));
    await write([{ a: true, id: 1 }], join(folder, `p2.${extension}`));
    const { rows } = await read(join(folder, `*.${extension}`));
    expect(rows).toEqual([
      { a: true, id: 1, b: null },
      { a: null, id: 1.5, b: "x" },
    ]);
  });
});

test("a CSV file's types come from all the files of a glob, and an error names the one at fault", async () => {
  const folder = dirname(file("[x]/a.csv", "zip,n\n12345,1\n"));
  file("b.csv", "zip,n\n00501,2\n", folder);
  expect((await read(join(folder, "*.csv"))).rows.map(({ zip }) => zip)).toEqual(["12345", "00501"]);
  expect((await read(join(folder, "a.csv"))).rows.length).toBe(1);
  file("c.csv", "zip,n\n1,2,3\n", folder);
  await expect(read(join(folder, "*.csv"))).rejects.toThrow("c.csv, line 2");
  await expect(read(join(folder, "*.json"))).rejects.toThrow("no file matches");
});

test("added rows take the style of the CSV file, whose own rows keep their spelling", async () => {
  const before = "Prices\r\n\r\nid;price;day\r\n01;1.234,50;25.04.2024\r\n2;3,00;26.04.2024";
  const path = file("a.csv", before);
  await write("select 3 as id, 1.5 as price, date '2024-05-01' as day", path, { mode: "append" });
  await write("select 2 as id, 9.25 as price", path, { mode: "merge", key: "id" });
  expect(text(path)).toBe(`${before.replace("3,00", "9,25")}\r\n3;1,50;01.05.2024\r\n`);
  await expect(write([{ prize: 1 }], path, { mode: "append" })).rejects.toThrow('it has no column "prize"');
});

test("rows added to a tab-separated file with bare quotes read back as they were", async () => {
  const path = file("a.tsv", 'a\tb\n"x" y\t1\n');
  await write([{ a: '"z"', b: 2 }], path, { mode: "append" });
  expect((await read(path)).rows.map(({ a }) => a)).toEqual(['"x" y', '"z"']);
});

test("appending never wrecks a document, and new rows alone never replace a file", async () => {
  const path = file("a.json", '{"items":[]}');
  await expect(write(old, path, { mode: "append" })).rejects.toThrow("it holds a document");
  await expect(write(old, path, { incremental: true })).rejects.toThrow("would lose the earlier ones");
  expect(text(path)).toBe('{"items":[]}');
});

test("a file can be rewritten from its own rows", async () => {
  const path = file("a.csv", "a,b\n1,2\n");
  await write(await source(path), path, { mode: "append" });
  await write(await source(path), path, { delimiter: ";" });
  expect(text(path)).toBe("a;b\n1;2\n1;2\n");
});

test("a whole file is text or bytes", async () => {
  const [note, picture] = [await source(file("a.txt", "é\r\n")), await source(file("a.png", Buffer.from([0, 255])))];
  expect([note.value, [...picture.value]]).toEqual(["é\r\n", [0, 255]]);
  const path = file("b.anything.gz");
  await write(note, path);
  await write(note, path, { mode: "append" });
  expect(gunzipSync(fs.readFileSync(path)).toString()).toBe("é\r\né\r\n");
  expect((await read(path, { format: "lines" })).rows).toEqual(["é", "é"]);
  await expect(write(old, file("c.txt"))).rejects.toThrow("rows of 3 columns");
  await expect(write(old, file("c.doc"))).rejects.toThrow("cannot tell the format");
});

test("folders are made, links are followed and the mode is kept", async () => {
  const real = file("real.csv", "old");
  const link = join(dirname(real), "link.csv");
  fs.chmodSync(real, 0o640);
  fs.symlinkSync("real.csv", link);
  await write([{ a: 1 }], link);
  expect([text(real), fs.statSync(real).mode & 0o777, fs.lstatSync(link).isSymbolicLink()]).toEqual([
    "a\n1\n",
    0o640,
    true,
  ]);
  const deep = join(dirname(real), "x/y/it's.csv");
  await expect(write(failing, deep)).rejects.toThrow("boom");
  expect(fs.existsSync(join(dirname(real), "x"))).toBe(false);
  await write([{ a: 1 }], deep);
  expect(text(deep)).toBe("a\n1\n");
});

test("a token tells whether its write happened, and a killed run's leftovers go", async () => {
  const path = file("a.csv", "a\n1\n");
  const io = testIo(staging);
  let [token, leftover] = [];
  io.beforeCommit = async (given) => {
    token = given;
    leftover = fs.readdirSync(dirname(path)).find((name) => name !== "a.csv");
    expect(await fileConnector.committed(parseLocation(path), token)).toBe(false);
  };
  await fileConnector.write(await source(path), parseLocation(path), { mode: "append" }, io);
  expect(await fileConnector.committed(parseLocation(path), token)).toBe(true);

  const dead = leftover.replace(`-${process.pid}-`, `-${spawnSync("true").pid}-`);
  const folder = dirname(dirname(file(`${dead}/new`, "half")));
  file(`${leftover}/new`, "in use", folder);
  await write(old, join(folder, "b.csv"));
  expect(fs.readdirSync(folder).sort()).toEqual([leftover, "b.csv"]);
});

test("an append fails rather than lose what another program wrote meanwhile", async () => {
  const path = file("a.csv", "a\n1\n");
  const io = { ...testIo(staging), beforeCommit: () => writeFile(path, "a\n1\n22\n") };
  await expect(fileConnector.write(await source(path), parseLocation(path), { mode: "append" }, io)).rejects.toThrow(
    "another program",
  );
  expect(text(path)).toBe("a\n1\n22\n");
});

test("`version` follows a file's content and a glob's matches, and `check` names what is wrong", async () => {
  const path = file("orders.csv", "a\n");
  const version = () => fileConnector.version(parseLocation(join(dirname(path), "*.csv")));
  const versions = [await version(), await version()];
  fs.appendFileSync(path, "1\n");
  versions.push(await version());
  file("more.csv", "", dirname(path));
  expect(new Set([...versions, await version()]).size).toBe(3);
  const check = (target, use, options = {}) =>
    fileConnector.check(parseLocation(target), use, options, testIo(staging));
  await expect(check(path.replace("orders", "order"), "read")).rejects.toMatchObject({
    hint: 'Did you mean "orders.csv"?',
  });
  await expect(check(dirname(path), "write")).rejects.toThrow("it is a folder");
  await expect(check(join(path, "a.csv"), "write")).rejects.toThrow("not a directory");
  await expect(check(path, "write", { mode: "merge" })).rejects.toThrow("a merge needs a key");
});

test("a named pipe is read and written, not replaced", async () => {
  const pipe = file("pipe.csv");
  execFileSync("mkfifo", [pipe]);
  const [received] = await Promise.all([readFile(pipe, "utf8"), write([{ a: 1 }], pipe)]);
  const [{ rows }] = await Promise.all([read(pipe), writeFile(pipe, received)]);
  expect([rows, fs.statSync(pipe).isFIFO()]).toEqual([[{ a: 1 }], true]);
});

test("standard output gets each row once, though a late value has the input read again", async () => {
  const input = `a,b\n${"4,x\n".repeat(50_000)}007,y\n`;
  const { stdout } = await kirke(["copy", "-", "-", "--format", "csv"], { input, cwd: dirname(file("x")) });
  expect(stdout === input).toBe(true);
});

describe("a CSV file that someone saved", () => {
  test.for([
    ["k,v\n1/5/2024,a\n1/25/2024,a\n", "date '2024-01-05'"],
    ["k,v\n1/5/2024,a\n1/25/2024,a\n", "'2024-01-05'"],
    ["k,v\n1/25/2024 10:00,a\n", "timestamp '2024-01-25 10:00:00'"],
    ["k,v\n2024-01-05 10:00:00,a\n", "'2024-01-05T10:00:00'"],
    ["k;v\n1.234,50;a\n", "1234.5"],
    ['k,v\n"1,234",a\n', "1234"],
  ])("%j has the key %s", async ([content, key]) => {
    const path = file("a.csv", content);
    await write(`select ${key} as k, 'z' as v`, path, { mode: "merge", key: "k" });
    expect(text(path)).toBe(content.replace(/a\n/, "z\n"));
  });

  test("is not merged into by dates that it may spell either way", async () => {
    const path = file("a.csv", "k,v\n01/05/2024,a\n");
    await expect(write("select date '2024-01-05' as k", path, { mode: "merge", key: "k" })).rejects.toThrow(
      "day-first",
    );
  });

  test("gets ISO text in the format of its dates, and keeps the spaces of new values", async () => {
    const path = file("a.csv", "day, v\n25.01.2024, a\n");
    await write([{ day: "2024-02-03", v: " z " }], path, { mode: "append" });
    expect((await read(path)).rows).toEqual([
      { day: "2024-01-25", v: "a" },
      { day: "2024-02-03", v: " z " },
    ]);
  });

  test("does not take its decimal mark from a file with another delimiter", async () => {
    const folder = dirname(file("a.csv", 'n,v\n"1,234",a\n'));
    file("b.csv", "n;v\n1,234;b\n", folder);
    const { rows, notices } = await read(join(folder, "*.csv"));
    expect(rows.map(({ n }) => n)).toEqual(["1,234", "1,234"]);
    expect(notices.join()).toContain("`decimal`");
  });
});

test("a key without a merge gets a notice", async () => {
  const { notices } = await write([{ id: 1 }], file("a.csv"), { key: "id" });
  expect(notices).toEqual([expect.stringContaining('only with mode "merge"')]);
});
