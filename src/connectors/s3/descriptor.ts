import type { Descriptor } from "../descriptor.ts";
import { unsupportedSetting } from "../location-settings.ts";

const SETTING =
  /(?:^|[?&])((?:aws_)?(?:region|endpoint|profile|access_?key|secret|anon|version_?id|scheme|x-amz-)[\w-]*)=/i;

export const s3: Descriptor = {
  kind: "s3",
  title: "S3",
  schemes: ["s3"],
  // Any other `?` belongs to a key or a glob.
  checkSettings(query) {
    const setting = SETTING.exec(query)?.[1];
    if (!setting) return { readOnly: false };
    const hint = "Write s3://bucket/key, and set AWS_REGION, AWS_ENDPOINT_URL or AWS_PROFILE.";
    throw unsupportedSetting(setting, "S3", hint);
  },
  formatOf: ({ location, use }, named, usual) =>
    use === "write" && !named && location.label.endsWith("/") ? "jsonl" : usual,
  options: { read: ["format"], write: ["format", "key", "addColumns"] },
  modes: ["replace", "append", "merge"],
  capabilities: { holds: "files", atomic: true },
  load: async () => (await import("./connector.ts")).s3Connector,
};
