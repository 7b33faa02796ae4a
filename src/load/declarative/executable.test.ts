import { expect, test } from "vitest";
import { builtExecutable, kirke, tempFolder } from "../../../test/cli.ts";

test("the executable runs Clojure and its libraries alone, and an nbb.edn makes it fetch nothing", async () => {
  const cwd = tempFolder({
    "kirke.edn": `[{:tasks [{:id "root" :operation {:logic "(require 'clojure.zip '[clojure.math :as m]) (m/sqrt 16)"}}]}]`,
    "nbb.edn": '{:deps {some/library {:mvn/version "1"}}}',
  });
  const options = { cwd, env: { PATH: "" }, executable: await builtExecutable() };
  expect(await kirke(["kirke.edn", "--print", "root"], options)).toMatchObject({ code: 0, stdout: "4\n" });
});
