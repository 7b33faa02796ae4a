import { once } from "node:events";
import { createReadStream, createWriteStream } from "node:fs";
import { createInterface } from "node:readline";

const output = createWriteStream(process.argv[3]);
for await (const line of createInterface({ input: createReadStream(process.argv[2]) })) {
  const row = JSON.parse(line);
  const changed = { ...row, email: row.email.toLowerCase(), total: row.amount * row.qty };
  if (!output.write(`${JSON.stringify(changed)}\n`)) await once(output, "drain");
}
output.end();
