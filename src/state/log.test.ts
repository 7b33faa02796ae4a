import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../../test/cli.ts";
import { DeliveryLog } from "../connectors/service/delivery-log.ts";
import { fingerprint } from "../connectors/service/fingerprint.ts";
import { DurableLog } from "./log.ts";

const logOf = (text) => new DurableLog(join(tempFolder(text === undefined ? {} : { log: text }), "log"));

test("a log that is cut at any byte gives its whole records, and takes more", () => {
  const log = logOf();
  const records = [{ from: 10, text: "a\nb é" }, "word", { from: 200 }];
  const ends = records.map((record) => {
    log.append(record);
    return readFileSync(log.path).length;
  });
  const bytes = readFileSync(log.path);
  for (let length = 0; length <= bytes.length; length++) {
    writeFileSync(log.path, bytes.subarray(0, length));
    log.append("later");
    log.flush();
    expect(log.replay()).toEqual([...records.filter((_, at) => ends[at] <= length), "later"]);
  }
  log.replace([records[2]]);
  expect(log.replay()).toEqual([records[2]]);
});

test.each([
  ["batches", '\n{"n":1}\t\n{"n":2}\t\n{"n":'],
  ["pages", '{"n":1}\n{"n":2}\n{"n":'],
])("the %s of format 1 are replayed", (_, text) => {
  expect(logOf(text).replay()).toEqual([{ n: 1 }, { n: 2 }]);
});

test("the acknowledged requests of format 1 are not sent again", () => {
  const [first, second, third] = ["a", "b", "c"].map((body) => fingerprint(body));
  const folder = tempFolder({ acknowledged: `\n${first}\n${third.slice(0, 9)}` });
  const open = () => new DeliveryLog({ resumeFolder: () => folder });
  open().acknowledged(second);
  const deliveries = open();
  expect([first, second, third].map((request) => deliveries.alreadySent(request, 1))).toEqual([true, true, false]);
});
