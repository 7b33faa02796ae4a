import type { Descriptor } from "./descriptor.ts";
import { file } from "./file/descriptor.ts";
import { http } from "./http/descriptor.ts";
import { kafka } from "./kafka/descriptor.ts";
import { s3 } from "./s3/descriptor.ts";
import type { EngineDescriptor } from "./sql/engines/descriptor.ts";
import { duckdb } from "./sql/engines/duckdb/descriptor.ts";
import { mysql } from "./sql/engines/mysql/descriptor.ts";
import { postgres } from "./sql/engines/postgres/descriptor.ts";
import { sqlite } from "./sql/engines/sqlite/descriptor.ts";

export const engines: readonly EngineDescriptor[] = [postgres, mysql, sqlite, duckdb];

/** Every connector. Nothing that a connector loads may import this file: a location carries its own descriptor. */
export const descriptors: readonly Descriptor[] = [file, ...engines, s3, http, kafka];

export const descriptorFor = (scheme: string): Descriptor | undefined =>
  descriptors.find(({ schemes }) => schemes.includes(scheme));
