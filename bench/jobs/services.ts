import { equal } from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Data } from "../data.ts";
import type { Job, Runner } from "../job.ts";
import { server } from "../servers.ts";
import { executable, folder, inFolder, kirke } from "../workspace.ts";

const PAGE_ROWS = 100;

export const serviceJobs: Job[] = [
  {
    name: "JSON Lines → Kafka, 1,000,000 rows",
    needs: ["kcat"],
    fixed: true,
    async prepare(data) {
      const [kafka, file] = [await server("kafka"), await data.file("jsonl")];
      // The mock keeps only the end of a topic, so its offsets are what shows that every message arrived.
      const sentTo = (topic: string): Runner["check"] => {
        let earlier = 0;
        return async () => {
          const ends = String(
            await kafka.kcat(["-Q", ...[0, 1, 2, 3].flatMap((partition) => ["-t", `${topic}:${partition}:-1`])]),
          );
          const total = [...ends.matchAll(/offset (\d+)/g)].reduce((sum, [, offset]) => sum + Number(offset), 0);
          equal(total - earlier, data.rows);
          earlier = total;
        };
      };
      return {
        kirke: { command: kirke("copy", file, kafka.url("ours")), check: sentTo("ours") },
        peers: [
          {
            name: "kcat -P",
            command: ["kcat", "-b", kafka.address, "-P", "-t", "theirs", "-l", file],
            check: sentTo("theirs"),
            within: 2,
          },
        ],
      };
    },
  },
  {
    name: "1,000 pages of an HTTP API → Parquet",
    fixed: true,
    async prepare() {
      const data = new Data("mixed", 1000 * PAGE_ROWS);
      const lines = readFileSync(inFolder(await data.file("jsonl")), "utf8")
        .trim()
        .split("\n");
      const api = createServer((request, response) => {
        const page = Number(request.url!.slice(1));
        const link = (page + 1) * PAGE_ROWS < lines.length ? { link: `</${page + 1}>; rel="next"` } : {};
        response.writeHead(200, { "content-type": "application/json", ...link });
        response.end(`[${lines.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)}]`);
      });
      await new Promise<void>((resolve) => api.listen(0, "127.0.0.1", resolve));
      const url = `http://127.0.0.1:${(api.address() as AddressInfo).port}/0`;
      return {
        kirke: { command: kirke("copy", url, "out.parquet"), check: await data.expectFile("out.parquet") },
        stop: () => api.close(),
      };
    },
  },
  {
    name: "CSV → Parquet on S3, 1,000,000 rows",
    needs: ["weed"],
    fixed: true,
    async prepare(data) {
      const [{ env, url }, file, matches] = [
        await server("s3"),
        await data.file("csv"),
        await data.expectFile("out.parquet"),
      ];
      const check = (): unknown => {
        execFileSync(executable, ["copy", url("out.parquet"), "out.parquet"], {
          cwd: folder,
          env: { ...process.env, ...env },
          stdio: "ignore",
        });
        return matches();
      };
      return {
        env,
        kirke: { command: kirke("copy", file, url("out.parquet")), check },
        peers: [{ name: "to a local file", command: kirke("copy", file, "out.parquet"), check: matches }],
      };
    },
  },
];
