import { describe, expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";
import * as kirke from "../index.ts";

const { file, source, read, write, text } = testFiles();
const csv = (content, options) => source(file("in.csv", content), options);
const merge = { mode: "merge", key: "k" };
const append = { mode: "append" };
const values = async (path) => (await read(path)).rows.map(({ k, v }) => `${k}=${v}`);
const naming = (option) => ({ code: "data", hint: expect.stringContaining(`\`${option}\``) });

async function holding(extension, content) {
  const path = file(`out.${extension}`);
  await write(await csv(content), path);
  return path;
}

describe.for(["jsonl", "json", "yaml", "xlsx", "parquet"])("a .%s file", (extension) => {
  test("matches a text key as the source wrote it", async () => {
    const path = await holding(extension, "k,v\n3.1,a\n3.10,b\nmain,c\n");
    expect(await write(await csv("k,v\n3.10,x\n3.20,y\n3.9,z\n"), path, merge)).toMatchObject({ updated: 1 });
    expect((await read(path)).rows.map(({ k }) => k)).toEqual(["3.1", "3.10", "main", "3.20", "3.9"]);
    expect(await values(path)).toEqual(["3.1=a", "3.10=x", "main=c", "3.20=y", "3.9=z"]);
  });

  test("matches a text key in a local spelling", async () => {
    const numbers = await holding(extension, "k;v\n3,1;a\n3,10;b\n");
    await write(await csv("k;v\n3,10;x\n"), numbers, merge);
    expect(await values(numbers)).toEqual(["3,1=a", "3,10=x"]);
    const dates = await holding(extension, "k,v\n04/03/2024,a\n");
    await write(await csv("k,v\n04/03/2024,x\n25/03/2024,y\n"), dates, merge);
    await write(await csv("k,v\n05/03/2024,z\n"), dates, merge);
    expect(await values(dates)).toEqual(["04/03/2024=x", "25/03/2024=y", "05/03/2024=z"]);
  });

  test("matches a numeric key by value, and refuses a number that two text keys spell", async () => {
    const numbers = await holding(extension, "k,v\n3.1,a\n");
    await write(await csv("k,v\n3.10,x\n"), numbers, merge);
    expect(await values(numbers)).toEqual(["3.1=x"]);
    const texts = await holding(extension, "k,v\n3.1,a\n3.10,b\n");
    await expect(write([{ k: 3.1, v: "x" }], texts, merge)).rejects.toThrow('both "3.1" and "3.10"');
  });
});

describe.for(["csv", "jsonl", "yaml", "xlsx", "parquet"])("ambiguous text and a .%s file", (extension) => {
  test("does not join numbers, but joins text", async () => {
    const path = await holding(extension, "k;v\n1;1.234,50\n2;7,10\n");
    for (const options of [append, merge])
      await expect(write(await csv("k;v\n3;1.500\n"), path, options)).rejects.toMatchObject(naming("decimal"));
    await write(await csv("k;v\n3;1.500\n", { decimal: "," }), path, append);
    expect(await values(path)).toEqual(["1=1234.5", "2=7.1", "3=1500"]);
    const words = await holding(extension, "k;v\n1;none\n");
    await write(await csv("k;v\n3;1.500\n"), words, append);
    expect(await values(words)).toEqual(["1=none", "3=1.500"]);
  });

  test("does not join dates, nor start a key", async () => {
    const path = await holding(extension, "k,v\n25/03/2024,a\n04/03/2024,b\n");
    const rows = "k,v\n04/03/2024,x\n";
    for (const [target, options] of [
      [path, append],
      [path, merge],
      [file(`new.${extension}`), merge],
    ])
      await expect(write(await csv(rows), target, options)).rejects.toMatchObject(naming("dateFormat"));
    await write(await csv(rows, { dateFormat: "DD/MM/YYYY" }), path, merge);
    expect(await values(path)).toEqual(["2024-03-25=a", "2024-03-04=x"]);
  });
});

describe.for(["sqlite", "duckdb"])("ambiguous text and %s", (extension) => {
  const load = (content, path, options, reading) =>
    kirke.run(kirke.write(kirke.read(file("in.csv", content), reading), path, { table: "t", ...options }));
  const stored = async (path) => {
    const rows = file("stored.parquet");
    await kirke.run(kirke.write(kirke.read(path, { table: "t" }), rows));
    return (await read(rows)).rows.map(({ v }) => v);
  };

  test("does not join numbers", async () => {
    const path = file(`out.${extension}`);
    await load("k;v\n1;1.234,50\n", path);
    await expect(load("k;v\n3;1.500\n", path, append)).rejects.toMatchObject(naming("decimal"));
    await load("k;v\n3;1.500\n", path, append, { decimal: "," });
    expect(await stored(path)).toEqual([1234.5, 1500]);
  });

  test("does not join dates, nor start a key", async () => {
    const path = file(`out.${extension}`);
    await expect(load("k,v\n04/03/2024,x\n", path, merge)).rejects.toMatchObject(naming("dateFormat"));
    await load("k,v\n25/03/2024,a\n04/03/2024,b\n", path);
    for (const options of [append, merge])
      await expect(load("k,v\n04/03/2024,x\n", path, options)).rejects.toMatchObject(naming("dateFormat"));
    expect(await stored(path)).toEqual(["a", "b"]);
  });

  test("is told how to load base64 into a column of bytes", async () => {
    const [path, schema] = [file(`out.${extension}`), { v: "blob" }];
    await load("k,v\n1,AQID\n", path, {}, { schema });
    await expect(load("k,v\n2,BAUG\n", path, append)).rejects.toMatchObject({
      hint: expect.stringContaining('schema: { "v": "blob" }'),
    });
    await load("k,v\n2,BAUG\n", path, append, { schema });
    expect((await stored(path)).map((bytes) => [...bytes].join())).toEqual(["1,2,3", "4,5,6"]);
  });
});

test("an ambiguous key of `once` is refused", async () => {
  const send = (content) => kirke.run(kirke.write(kirke.read(file("in.csv", content)), file("a.jsonl"), { once: "k" }));
  await expect(send("k,v\n04/03/2024,x\n")).rejects.toMatchObject(naming("dateFormat"));
  await expect(send("k;v\n1.500;x\n")).rejects.toMatchObject(naming("decimal"));
});

test("ambiguous text is refused under another name, and in a key that a function makes", async () => {
  const rows = () => kirke.read(file("in.csv", "day,v\n04/03/2024,x\n"));
  const renamed = [
    kirke.sql`select trim(day) as k, v from ${rows()}`,
    kirke.defineTask({ each: rows(), run: ({ day, v }) => ({ k: day, v }) }),
    rows().pipe(async (all) => (await all.all()).map(({ day, v }) => ({ k: day, v }))),
  ];
  for (const task of renamed)
    await expect(kirke.run(kirke.write(task, file("a.jsonl"), merge))).rejects.toMatchObject(naming("dateFormat"));
  const send = (once) => kirke.run(kirke.write(rows(), file("b.jsonl"), { once }));
  await expect(send((row) => [row.v, row.day])).rejects.toMatchObject(naming("dateFormat"));
  await send((row) => row.v);
});

test.for(["jsonl", "csv", "parquet"])("a .%s file matches a text key with a thousands separator", async (extension) => {
  const path = await holding(extension, 'k,v\n"1,234",a\nother,b\n');
  await write(await csv('k,v\n"1,234",x\n'), path, merge);
  expect(await values(path)).toEqual(["1,234=x", "other=b"]);
});

test.for([
  "k,v\n25/03/2024,a\n26/03/2024,b\n",
  "k,v\n25/03/2024,a\nnever,b\n",
  "k;v\n3,10;a\n3,25;b\n",
  "k,v\n3.10,a\n3.2,b\n",
  'k,v\n"1,234",a\n"12,345.50",b\n',
  "k;v\n1.234,50;a\n7,10;b\n",
  "k,v\nTrue,a\nFalse,b\n",
])("merging %j, or its first row, into itself changes nothing", async (content) => {
  for (const rows of [content, `${content.split("\n", 2).join("\n")}\n`]) {
    const path = file("out.csv", content);
    expect(await write(await csv(rows), path, merge)).toMatchObject({ inserted: 0, updated: 0 });
    expect(text(path)).toBe(content);
  }
});

test("text that a function has made plain is no longer ambiguous", async () => {
  const path = await holding("parquet", "k,v\n25/03/2024,a\n04/03/2024,b\n");
  const each = kirke.read(file("in.csv", "k,v\n04/03/2024,x\n"));
  const plain = kirke.defineTask({ each, run: (row) => ({ ...row, k: row.k.split("/").reverse().join("-") }) });
  await kirke.run(kirke.write(plain, path, merge));
  expect(await values(path)).toEqual(["2024-03-25=a", "2024-03-04=x"]);
});

test.for([
  ["k;v\n25/03/2024;1,50\n", "k;v\n04/03/2024;1.500\n", ["2024-03-25=1.5", "2024-03-04=1500"]],
  ["k;v\n03-25-2024;1.234,50\n", "k;v\n04-03-2024;1.500\n", ["2024-03-25=1234.5", "2024-04-03=1500"]],
])("the spelling of CSV file %# settles ambiguous text", async ([old, added, expected]) => {
  const path = file("out.csv", old);
  await write(await csv(added), path, append);
  expect(await values(path)).toEqual(expected);
});

test.for([
  "k;v;w\n24-08-2022 07:00:15;2000.00;1.0\n",
  "k;v;w\n24.08.2022 07:00:15;-2,50;25.08.2022 00:00:00\n",
  "k;v\n24/08/2022 07:00;08/25/2022 07:15 PM\n",
  "k,v,w\n2022-08-24 07:00:15,1.250,2022-08-25 07:00:15\n",
])("CSV file %# merged with its own rows from JSON Lines stays as it is", async (content) => {
  const [path, rows] = [file("out.csv", content), await holding("jsonl", content)];
  expect(await write(await source(rows), path, merge)).toMatchObject({ inserted: 0, updated: 0 });
  await write(await source(rows), path, append);
  expect(text(path)).toBe(`${content}${content.split("\n")[1]}\n`);
});

test.for([
  [["100,00", "2,50"], "100", "100,00"],
  [["100.00", "2.50"], "2.5", "2.50"],
  [["100.00", "2.50"], "100.0000", "100.00"],
  [["100.00", "2.50"], "0.1250", "0.125"],
  [["100.00", "2.50"], "2.5::DOUBLE", "2.50"],
  [["100.00", "2.50"], "1.5e-10", "1.5e-10"],
  [["100", "2.5"], "100.00", "100"],
  [["100.0", "2.25"], "100.00", "100.0"],
])("a column of %j takes a number in its own scale", async ([old, added, expected]) => {
  const content = `k;v\n${old.map((value) => `a;${value}\n`).join("")}`;
  const path = file("out.csv", content);
  await write(`select 'b' as k, ${added} as v`, path, append);
  expect(text(path)).toBe(`${content}b;${expected}\n`);
});

test.for([
  ["k,v\na,3.10\nb,3.11\n", "k,v\nc,3.1\n", "c,3.1\n"],
  ["k;v\na;3,1\nb;3,9\n", "k;v\nc;3,10\n", "c;3,10\n"],
])("a number from another CSV file keeps its own scale: %j", async ([old, added, line]) => {
  const path = file("out.csv", old);
  await write(await csv(added), path, append);
  expect(text(path)).toBe(old + line);
});

test.for(["xlsx", "parquet"])("a number among mixed values of a .%s file is compared by value", async (extension) => {
  const path = file(`out.${extension}`);
  const rows = [1, 0.5, 100, "#N/A"].map((v, k) => ({ k, v }));
  await write(rows, path);
  const numbers = "k,v\n0,1.00\n1,0.50\n2,10.00\n";
  expect(await write(await csv(numbers), path, merge)).toMatchObject({ inserted: 0, updated: 1 });
});

test("a read tells that the documents of a YAML file became rows, and a merge into it does not", async () => {
  const path = file("in.yaml", "k: 1\n---\nk: 2\n");
  expect((await read(path)).notices).toEqual([expect.stringContaining("its 2 documents")]);
  expect((await write([{ k: 3 }], path, merge)).notices).toEqual([]);
});

test("a time keeps the seconds that its CSV column does not have", async () => {
  const path = file("out.csv", "k;v\n24/08/2022 07:00;a\n");
  await write([{ k: "2022-08-25T07:00:01.5", v: "b" }], path, append);
  expect(text(path)).toContain("\n25/08/2022 07:00:01.5;b\n");
});

test("a CSV file matches a text key with a decimal comma as the source wrote it", async () => {
  const path = file("out.csv", "k;v\n3,1;a\n3,10;b\n");
  await write(await csv("k;v\n3,10;x\n3,20;y\n"), path, merge);
  expect(text(path)).toBe("k;v\n3,1;a\n3,10;x\n3,20;y\n");
});

describe.for([append, merge])("CSV cells that are added with $mode", (options) => {
  test("make text of a Parquet file's numbers, and join its text as they are written", async () => {
    const path = await holding("parquet", "k,v\n1,2004\n");
    const { notices } = await write(await csv("k,v\n2,1999\n3,NA\n"), path, options);
    expect(notices).toEqual([expect.stringContaining("from BIGINT to VARCHAR")]);
    for (const content of ["k,v\n4,1.5\n5,2.25\n", "k,v\n6,TRUE\n"])
      await kirke.run(kirke.copy(file("in.csv", content), path, options));
    const { rows, types } = await read(path);
    expect([types.v, ...rows.map(({ v }) => v)]).toEqual(["VARCHAR", "2004", "1999", "NA", "1.5", "2.25", "TRUE"]);
  });

  test.for(["jsonl", "json", "yaml", "xlsx"])("get a notice as text among the numbers of a .%s file", async (to) => {
    const path = await holding(to, "k,v,w\n1,2004,a\n");
    expect((await write(await csv("k,v,w\n2,,b\n"), path, options)).notices).toEqual([]);
    const { notices } = await write(await csv("k,v,w\n3,1999,c\n4,NA,d\n"), path, options);
    expect(notices).toEqual([expect.stringMatching(/has numbers in "v", .*`nulls`/)]);
  });
});
