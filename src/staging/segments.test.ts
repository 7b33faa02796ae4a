import { expect, test } from "vitest";
import { testStaging } from "../../test/staging.ts";
import { orderedObject } from "../common/key-order.ts";
import { joinSegments } from "./segments.ts";
import { stageItems } from "./table-writer.ts";

const staging = testStaging();

test.each([Object.fromEntries, orderedObject])(
  "segments order an integer key as one table does, case %#",
  async (make) => {
    const first = Object.entries({ id: 1 }).concat([["2022", 1]]);
    const rows = [make(first), make([...first, ["late", 1]])];
    const segments = await Array.fromAsync(rows, (row) => stageItems(staging, [[row]]));
    const namesOf = ({ columns }) => columns.map(({ name }) => name);
    expect(namesOf(await joinSegments(staging, segments, []))).toEqual(namesOf(await stageItems(staging, [rows])));
  },
);
