import type { NativeType } from "../../schema/model.ts";
import { standardTypes, type TypeMap } from "../contract/types.ts";

export const duckdbType = (type: string): NativeType => ({ engine: "duckdb", type, holds: type });

export const types: TypeMap = { ...standardTypes, typeFor: ({ type }) => duckdbType(type) };
