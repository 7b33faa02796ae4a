import { createReadStream, createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { parse } from "csv-parse";
import { stringify } from "csv-stringify";

const onRecord = (row) => ({ ...row, email: row.email.toLowerCase(), total: Number(row.amount) * Number(row.qty) });

await pipeline(
  createReadStream(process.argv[2]),
  parse({ columns: true, on_record: onRecord }),
  stringify({ header: true }),
  createWriteStream(process.argv[3]),
);
