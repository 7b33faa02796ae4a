export const TYPES_FOLDER = ".kirke-types";

const pipeline = `import { defineTask, param, read, sql, write } from "kirke";

// An exported param is a flag: kirke --to postgres://localhost/shop
export const to = param({ default: "out/shop.sqlite", description: "The database to fill" });

export const customers = read<{ id: number; name: string; email: string }>("data/customers.csv");
const orders = read("data/orders.csv");

// TypeScript, row by row.
export const cleaned = defineTask({
  each: customers,
  run: (customer) => ({ ...customer, email: customer.email.trim().toLowerCase() }),
});

// SQL, over any tasks. See its rows with: kirke --print spend
export const spend = sql\`
  select c.id, c.name, c.email, coalesce(sum(o.amount), 0) as spent
  from \${cleaned} c left join \${orders} o on o.customer_id = c.id
  group by all order by c.id\`;

// A merge can run any number of times.
export const saved = write(spend, to, { table: "customers", mode: "merge", key: "id" });
`;

const test = `import assert from "node:assert/strict";
import { test } from "node:test";
import { run } from "kirke";
import { cleaned, customers } from "./kirke.ts";

test("e-mail addresses are trimmed and in lower case", async () => {
  // \`given\` stands in for a task, so nothing is read or written.
  const { results } = await run(
    { cleaned },
    { given: [[customers, [{ id: 1, name: "Ada", email: " ADA@Example.com " }]]] },
  );
  assert.deepEqual(results.cleaned, [{ id: 1, name: "Ada", email: "ada@example.com" }]);
});
`;

const packages = `./${TYPES_FOLDER}/node_modules`;

const tsconfig = {
  compilerOptions: {
    target: "esnext",
    lib: ["esnext"],
    module: "preserve",
    moduleDetection: "force",
    strict: true,
    noEmit: true,
    allowImportingTsExtensions: true,
    resolveJsonModule: true,
    isolatedModules: true,
    skipLibCheck: true,
    types: ["node"],
    typeRoots: ["./node_modules/@types", `${packages}/@types`],
    paths: {
      kirke: [`./${TYPES_FOLDER}/kirke/index.d.ts`],
      zx: ["./node_modules/zx/build/index.d.ts", `${packages}/zx/build/index.d.ts`],
      "zx/*": ["./node_modules/zx/build/*.d.ts", `${packages}/zx/build/*.d.ts`],
      yaml: ["./node_modules/yaml", `${packages}/yaml`],
      "@duckdb/node-api": [`${packages}/@duckdb/node-api`],
      "npm:*": ["./node_modules/*", `${packages}/*`],
    },
  },
};

/** The example, which is written only where none of its files would be in the way. */
export const exampleFiles: Readonly<Record<string, string>> = {
  "kirke.ts": pipeline,
  "kirke.test.ts": test,
  "data/customers.csv": "id,name,email\n1,Ada, ADA@Example.com\n2,Bo,bo@example.com\n3,Cy,Cy@Example.com\n",
  "data/orders.csv": "id,customer_id,amount\n1,1,19.90\n2,1,5.10\n3,2,120.00\n",
};

export const settingsFiles: Readonly<Record<string, string>> = {
  "tsconfig.json": `${JSON.stringify(tsconfig, null, 2)}\n`,
  ".gitignore": ".env\nnode_modules/\nout/\n",
};
