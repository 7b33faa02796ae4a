import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileConnector } from "../src/connectors/file/connector.ts";
import { parseLocation } from "../src/connectors/parse-location.ts";
import { allRows } from "../src/staging/read-rows.ts";
import { stageValue } from "../src/staging/table-writer.ts";
import { testIo } from "./io.ts";
import { testStaging } from "./staging.ts";

/** Reads and writes files through the file connector, without the engine. */
export function testFiles() {
  const staging = testStaging();
  const ioFor = ({ onError, dryRun }) => testIo(staging, { skips: onError === "skip", dryRun });

  /** A path in a folder of its own, with the content if any is given. */
  function file(name, content = undefined, folder = staging.tempPath()) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (content !== undefined) writeFileSync(path, content);
    return path;
  }

  const source = (path, options = {}, io = ioFor(options)) => fileConnector.read(parseLocation(path), options, io);

  async function read(path, options = {}) {
    const io = ioFor(options);
    const table = await io.staging.stage(await (await source(path, options, io)).table());
    const rows = await allRows(staging, table);
    const { notices, rejects } = io.seen;
    const types = Object.fromEntries(table.columns.map(({ name, type }) => [name, type]));
    return { table, rows, types, names: table.columns.map(({ name }) => name), notices, rejects };
  }

  /** Writes a source, or rows, or the result of a query. */
  async function write(from, path, options = {}) {
    const io = ioFor(options);
    const table = () => (typeof from === "string" ? staging.select(from) : stageValue(staging, from));
    const given = typeof from.table === "function" ? from : { table };
    const { written } = await fileConnector.write(given, parseLocation(path), options, io);
    return { ...written[0], ...io.seen };
  }

  return {
    staging,
    file,
    source,
    read,
    write,
    text: (path) => readFileSync(path, "utf8"),
    parse: (name, content, options) => read(file(name, content), options),
    /** The text that one file becomes in another format. */
    async convert(name, content, to, options = {}) {
      const target = file(to);
      await write(await source(file(name, content)), target, options);
      return readFileSync(target, "utf8");
    },
  };
}
