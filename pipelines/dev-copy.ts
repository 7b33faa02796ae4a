#!/usr/bin/env kirke
// Copies a database for development, with its keys and indexes, and with its personal data replaced.
import { join } from "node:path";
import { copy, defineTask, param } from "kirke";

export const from = param({
  default: join(import.meta.dirname, "../fixtures/clinic.sqlite"),
  description: "the real database",
});
export const to = param({ default: "out/dev.sqlite", description: "the copy" });

export const copied = copy(from, to, {
  mode: "replace",
  // Naming the tables means that one which is added later stays out until someone has looked at it.
  include: ["patients", "visits"],
  tables: {
    patients: (rows) =>
      defineTask({
        each: rows,
        run: ({ id, born, active }) => ({
          id,
          name: `Patient ${id}`,
          email: `patient${id}@example.com`,
          born: `${born.slice(0, 4)}-01-01`,
          active,
        }),
      }),
    visits: (rows) => defineTask({ each: rows, run: (visit) => ({ ...visit, notes: visit.notes && "(removed)" }) }),
  },
});
