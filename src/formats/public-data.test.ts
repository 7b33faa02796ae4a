import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { testFiles } from "../../test/files.ts";
import { describeWith } from "../../test/servers/server.ts";

const { read, write, file, source } = testFiles();
const root = process.env.KIRKE_TEST_DATA;
const at = (...parts) => join(root, ...parts);
const json = (...parts) => JSON.parse(readFileSync(at(...parts), "utf8"));
const values = (rows, show) => rows.map((row) => Object.values(row).map(show));

const beyondDuckDb = {
  "byte_stream_split_extended.gzip.parquet": "BYTE_STREAM_SPLIT encoding is only supported",
  "map_no_value.parquet": "map_no_value.parquet: IO Error: MAP_KEY_VALUE",
};

describeWith({ KIRKE_TEST_DATA: root }, "public test data", () => {
  test("csv-spectrum gives its expected records", async () => {
    const names = readdirSync(at("csv-spectrum/csvs"));
    expect(names.length).toBeGreaterThan(10);
    for (const name of names) {
      const { rows } = await read(at("csv-spectrum/csvs", name), { inferTypes: false });
      expect(rows, name).toEqual(json("csv-spectrum/json", name.replace(".csv", ".json")));
    }
  });

  test.for(Object.entries(json("csv-fastcsv/expected.json")))("FastCSV %s", async ([name, expected]) => {
    const options = { header: false, inferTypes: false, keepEmptyRows: true, padRows: !expected.error_allowed };
    const result = await read(at("csv-fastcsv/csv", name), options).catch((error) => error);
    if (result instanceof Error) return expect([result.code, expected.error_allowed]).toEqual(["data", true]);
    const width = Math.max(...expected.records.map((record) => record.length));
    // Blank lines above the first row are never rows here. The set calls that a matter of policy.
    const records = name === "line-breaks-3.csv" ? expected.records.slice(1) : expected.records;
    const padded = records.map((record) => [...record, ...new Array(width - record.length).fill("")]);
    expect(values(result.rows, (value) => value ?? "")).toEqual(padded);
  });

  test.for(Object.entries(json("parquet-testing/expected.json")))("Parquet %s", async ([name, expected]) => {
    const path = at("parquet-testing", name);
    if (name in beyondDuckDb) return expect(read(path)).rejects.toThrow(beyondDuckDb[name]);
    const { rows, names, types } = await read(path);
    expect([rows.length, names]).toEqual([expected.rows, expected.columns]);
    const copy = file(name);
    await write(await source(path), copy);
    const again = await read(copy);
    expect(again.types).toEqual(types);
    expect(again.rows.slice(0, 300)).toEqual(rows.slice(0, 300));
  });

  test.for(readdirSync(at("parquet-testing")).filter((name) => name.endsWith("_expect.csv")))("%s", async (name) => {
    const parquet = await read(at("parquet-testing", name.replace("_expect.csv", ".parquet")));
    const csv = await read(at("parquet-testing", name), { inferTypes: false, keepEmptyRows: true });
    const show = (value) => String(value ?? "");
    expect(values(parquet.rows, show)).toEqual(values(csv.rows, show));
  });

  test.for(Object.entries(json("real/expected.json")))("%s reads with no option", async ([name, whole]) => {
    const expected = whole.sheets ? Object.values(whole.sheets)[0] : whole;
    const { rows, names } = await read(at("real", name));
    expect(rows.length).toBe(expected.rows);
    expect(names).toEqual(expected.columns.map((column, index) => column || `column_${index + 1}`));
    for (const { row, column, path, ref, text, means, value } of expected.cells) {
      if (ref) expect(rows[ref.slice(1) - 2][names[ref.charCodeAt(0) - 65]]).toEqual(value);
      else if (path) expect(path.reduce((found, key) => found[key], rows[row])).toEqual(value);
      else expect(rows[row][column]).toEqual(means ?? text);
    }
  });

  test("`nulls` turns NASA's asterisks into NULL", async () => {
    const { rows, types } = await read(at("real/nasa-gistemp.csv"), { nulls: ["****", "*****"] });
    expect([rows[132].Jun, new Set(Object.values(types))]).toEqual([null, new Set(["BIGINT"])]);
  });

  test("`rows` gathers the items of GitHub's pages", async () => {
    const { nested_rows, nested_columns } = json("real/expected.json")["github-api-issue-pages.json"];
    const { rows, names } = await read(at("real/github-api-issue-pages.json"), { rows: "response" });
    expect([rows.length, names]).toEqual([nested_rows, nested_columns]);
  });
});
