import { expect, test } from "vitest";
import { timetableOf } from "./timetable.ts";

function around(every, time) {
  const { latest, next } = timetableOf(every);
  return [latest, next].map((find) => new Date(find(Date.parse(time))).toISOString().slice(5, 16));
}

test("an interval is due at the same times whenever a process starts", () => {
  expect(around("15m", "2026-05-01T10:07:31Z")).toEqual(["05-01T10:00", "05-01T10:15"]);
  expect(around("15m", "2026-05-01T10:15:00Z")).toEqual(["05-01T10:15", "05-01T10:30"]);
});

test("a cron line follows its time zone, and is due once on each day that the clocks change", () => {
  const nightly = { cron: "30 2 * * *", timezone: "Europe/Oslo" };
  expect(around(nightly, "2027-01-02T01:30:00Z")).toEqual(["01-02T01:30", "01-03T01:30"]);
  expect(around(nightly, "2027-03-28T01:31:00Z")).toEqual(["03-28T01:00", "03-29T00:30"]);
  expect(around(nightly, "2027-10-31T00:31:00Z")).toEqual(["10-31T00:30", "11-01T01:30"]);
});

test.each([
  ["99 * * * *", "minute"],
  ["0 0 31 2 *", "never due"],
  [{ cron: "* * * * *", timezone: "Mars/Olympus" }, "Mars/Olympus"],
])("refuses %j", (every, message) => {
  expect(() => timetableOf(every)).toThrow(message);
});
