import { isWhole } from "../../formats/catalog.ts";
import { type Descriptor, loginOptions } from "../descriptor.ts";

const shared = [...loginOptions, "bearer", "headers", "method", "searchParams", "format", "rate"] as const;

export const http: Descriptor = {
  kind: "http",
  title: "HTTP",
  schemes: ["http", "https"],
  formatOf({ use, options: { format, batch, wrap } }, named, usual) {
    // Unless the name is that of rows, only the server can tell.
    if (use === "read") return format === undefined && (!named || isWhole(named)) ? undefined : usual;
    return !named || batch !== undefined || wrap !== undefined ? "JSON requests" : usual;
  },
  options: {
    read: [...shared, "body", "paging", "cursorParam"],
    write: [...shared, "batch", "wrap", "concurrency"],
  },
  // A file that is PUT replaces. Rows that are sent are added or merged as the server sees fit.
  modes: ["replace", "append", "merge"],
  capabilities: { holds: "files", retriesItself: true },
  load: async () => (await import("./connector.ts")).httpConnector,
};
