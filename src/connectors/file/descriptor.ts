import type { Descriptor } from "../descriptor.ts";

export const file: Descriptor = {
  kind: "file",
  title: "files",
  schemes: ["file"],
  options: { read: ["format"], write: ["format", "key", "addColumns"] },
  modes: ["replace", "append", "merge"],
  capabilities: { holds: "files", local: true, atomic: true },
  load: async () => (await import("./connector.ts")).fileConnector,
};
