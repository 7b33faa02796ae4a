import { type Capabilities, standardCapabilities } from "../contract/capabilities.ts";

export const capabilities: Capabilities = {
  ...standardCapabilities,
  foldsCase: true,
  savepoints: false,
  carriesForeignKeys: false,
};
