import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";

export const duckdbCapabilities: Capabilities = {
  ...standardCapabilities,
  foldsCase: true,
  savepoints: false,
  carriesForeignKeys: false,
};
