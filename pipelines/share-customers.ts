// Extract, transform, load, with a packaged activity in the middle. Try: PSEUDONYM_KEY=… kirke pipelines/share-customers.ts
import { join } from "node:path";
import { param, read, write } from "kirke";
import { pseudonymize } from "./activity/index.ts";

export const from = param({ default: join(import.meta.dirname, "../fixtures/legacy.sqlite") });
export const to = param({ default: "out/customers.csv" });
const key = param({ env: "PSEUDONYM_KEY", secret: true, description: "the key of the pseudonyms" });

const customers = read(from, { table: "customers" });
const anonymous = pseudonymize({ rows: customers, columns: ["company", "email"], key });

export const shared = write(anonymous, to);
