#!/usr/bin/env kirke
// Moves the customers of a legacy shop to a new database, with what each has spent. Running it again changes nothing.
import { join } from "node:path";
import { defineTask, param, read, sql, validator, write } from "kirke";

const fixture = (name: string): string => join(import.meta.dirname, "../fixtures", name);

export const from = param({ default: fixture("legacy.sqlite"), description: "the legacy database" });
export const ordersFile = param({ default: fixture("orders.csv"), description: "the export of all orders" });
export const to = param({ default: "out/shop.sqlite", description: "the new database, such as postgres://host/shop" });

const customers = read(from, { table: "customers" });
const orders = read(ordersFile);

export const spend = sql`
  select c.*, count(o.order_no) as orders, coalesce(sum(o.amount), 0) as spent, max(o.placed) as last_order
  from ${customers} c
  left join ${orders} o on o.customer_id = c.id and o.status = 'paid'
  group by all
  order by c.id`;

const countryCodes: Record<string, string> = { norway: "NO", germany: "DE", usa: "US" };

export const accounts = defineTask({
  each: spend,
  run: ({ company, email, country, active, ...rest }) => ({
    ...rest,
    name: company.trim().replace(/\s+/g, " "),
    email: email?.trim().toLowerCase() ?? null,
    country: countryCodes[country.toLowerCase()] ?? country.toUpperCase(),
    active: active.toUpperCase() === "Y",
  }),
  schema: {
    id: "integer",
    name: "text",
    email: "text?",
    country: "text",
    postcode: "text",
    active: "boolean",
    created: "timestamp",
    orders: "integer",
    spent: "decimal(12,2)",
    last_order: "date?",
  },
  triggers: { output: [validator({ column: "email", predicate: "contains", value: "@", onError: "skip" })] },
});

export const saved = write(accounts, to, { table: "accounts", mode: "merge", key: "id" });
