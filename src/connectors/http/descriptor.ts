import { type Descriptor, loginOptions } from "../descriptor.ts";

const shared = [...loginOptions, "bearer", "headers", "method", "searchParams", "format", "rate"] as const;

export const http: Descriptor = {
  kind: "http",
  title: "HTTP",
  schemes: ["http", "https"],
  options: {
    read: [...shared, "body", "paging", "cursorParam"],
    write: [...shared, "batch", "wrap", "concurrency"],
  },
  // A file that is PUT replaces. Rows that are sent are added or merged as the server sees fit.
  modes: ["replace", "append", "merge"],
  capabilities: { holds: "files", retriesItself: true },
  load: async () => (await import("./connector.ts")).httpConnector,
};
