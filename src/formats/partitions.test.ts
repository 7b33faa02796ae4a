import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";
import { read as readTask, run, write as writeTask } from "../index.ts";

const { file, read, write, text } = testFiles();

function folderOf(files) {
  const folder = dirname(file("x"));
  for (const [name, content] of Object.entries(files)) file(name, content, folder);
  return folder;
}

test.for(["csv", "csv.gz", "json", "jsonl", "yaml", "parquet", "xlsx"])(
  "folders give columns to .%s files",
  async (extension) => {
    const folder = folderOf({ _SUCCESS: "", "year=2023_$folder$": "" });
    const put = (name, rows) => write(rows, file(`${name}.${extension}`, undefined, folder));
    await put("year=2023/city=New%20York/part-0", [{ id: 1 }, { id: 2 }]);
    await put("year=2023/city=New%20York/part-1", [{ id: 3 }]);
    await put("year=2024/city=Oslo/part-0", "select 1 as id where false");
    await put("year=2024/city=__HIVE_DEFAULT_PARTITION__/part-0", [{ id: 4 }]);
    await put("_temporary/0/year=2025/city=Rome/part-0", [{ id: 5 }]);
    for (const location of [folder, `${folder}/`, join(folder, "**", `*.${extension}`), join(folder, "**")]) {
      const { rows, notices } = await read(location);
      expect(rows).toEqual([
        ...[1, 2, 3].map((id) => ({ id, year: 2023, city: "New York" })),
        { id: 4, year: 2024, city: null },
      ]);
      expect(notices).toEqual([expect.stringContaining("left out 1 temporary or hidden file, such as _temporary/0/")]);
    }
  },
);

test("a column's type comes from every partition, and a folder's value keeps its spelling", async () => {
  const folder = folderOf({
    "day=2024-01-05/month=01/a.csv": "zip,name\n12345,a\n",
    "day=2024-02-01/month=12/a.csv": "zip,name\n01234,b\n",
  });
  const { rows, types } = await read(folder);
  expect(rows.map(({ zip, month }) => [zip, month])).toEqual([
    ["12345", "01"],
    ["01234", "12"],
  ]);
  expect(types).toMatchObject({ day: "DATE", month: "VARCHAR" });
  const out = file("out.csv");
  await run({ saved: writeTask(readTask(folder, { schema: { month: "integer" } }), out) });
  expect((await read(out)).rows.map(({ month }) => month)).toEqual([1, 12]);
  expect(text(out)).toContain("01234");
});

test("rows keep their folders across batches, and when some are set aside", async () => {
  const lines = (part, count) => `n,part\n${Array.from({ length: count }, (_, n) => `${n},${part}\n`).join("")}`;
  const folder = folderOf({
    "p=1/a.csv": `${lines(1, 150_000)}x,1\n`,
    "p=2/a.csv": lines(2, 5000),
    "p=3/a.csv": lines(3, 1),
  });
  const { rows, rejects } = await read(folder, { schema: { n: "integer" }, onError: "skip" });
  expect([rows.length, rejects.length, rows.filter(({ p, part }) => p !== part)]).toEqual([155_001, 1, []]);
});

test("a file's own column wins, and folders above the start of a glob give none", async () => {
  const folder = folderOf({ "env=prod/year=2023/a.csv": "id,year\n1,1999\n" });
  expect((await read(join(folder, "env=prod/*/*.csv"))).rows).toEqual([{ id: 1, year: 1999 }]);
});

test("a file or a folder that is named outright is read", async () => {
  const folder = folderOf({ "a/_temporary/0/part-0.csv": "id\n1\n", "a/_extra.csv": "id\n2\n", "a/b.csv": "id\n3\n" });
  const ids = async (location) => (await read(join(folder, location))).rows.map(({ id }) => id);
  expect(await ids("a/_temporary/0/part-0.csv")).toEqual([1]);
  expect(await ids("a/_temporary")).toEqual([1]);
  expect(await ids("*/_temporary/*/*.csv")).toEqual([1]);
  expect(await ids("a/**/*.csv")).toEqual([2, 3]);
  expect(await ids("a")).toEqual([3]);
});

test("a folder that is not one plain table is refused", async () => {
  await expect(read(folderOf({ "README.md": "# Data", "a.csv": "id\n1\n" }))).rejects.toThrow("several formats");
  await expect(read(folderOf({ "_delta_log/0.json": "{}", "a.parquet": "" }))).rejects.toThrow("a Delta Lake table");
  await expect(read(folderOf({ _SUCCESS: "" }))).rejects.toThrow("the folder has no data files");
});
