import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { holdsSecret, mayHoldSecret } from "../../common/secrets.ts";
import { counted } from "../../common/wording.ts";
import { DurableLog } from "../../state/log.ts";
import type { ConnectorContext } from "../connector.ts";
import { fingerprint } from "../service/fingerprint.ts";
import { bytesOf } from "./body.ts";
import type { Reply } from "./exchange.ts";
import { isSecretHeader, labelOf, type OriginAccess, type Request } from "./request.ts";

/** A reply without its body, which lies in a file of its own. */
type SavedPage = Pick<Reply, "status" | "headers"> & { url: string };

/** A copy of a page with each text in it changed. */
const withTexts = (page: object, change: (text: string) => string): SavedPage =>
  JSON.parse(JSON.stringify(page), (_key, value) => (typeof value === "string" ? change(value) : value));

/**
 * The finished pages of a read, which a resumed one takes instead of asking again. Credentials are not stored: they are
 * cut out of URLs and headers, and the keeping stops at a page that holds one, or any other secret.
 */
export class SavedPages {
  readonly #folder: string;
  readonly #secrets: string[];
  /** The texts that are stored as their place in this list. Any parameter of the URL may be a secret. */
  readonly #withheld: string[];
  readonly #log: DurableLog<SavedPage>;
  readonly #earlier: SavedPage[];
  #keeping = true;
  #count = 0;

  constructor({ method, url, payload }: Request, { secrets }: OriginAccess, io: ConnectorContext) {
    const body = payload && "bytes" in payload ? payload.bytes : "";
    this.#folder = join(io.resumeFolder(), `pages-${fingerprint(method, labelOf(url), body)}`);
    this.#secrets = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]);
    this.#withheld = [url.pathname, ...url.search.slice(1).split("&"), ...this.#secrets];
    this.#log = new DurableLog(join(this.#folder, "index"));
    this.#earlier = this.#log.replay();
    if (this.#earlier.length > 0) io.notice(`kept ${counted(this.#earlier.length, "page")} from the failed attempt`);
  }

  #withhold(text: string): string {
    const longestFirst = this.#withheld.filter(Boolean).toSorted((a, b) => b.length - a.length);
    const pattern = new RegExp(longestFirst.map(RegExp.escape).join("|"), "g");
    return text.replace(pattern, (part) => `\0${this.#withheld.indexOf(part)}\0`);
  }

  /** The next page, if an earlier attempt finished it. */
  recall(): Reply | undefined {
    const page = this.#earlier[this.#count];
    if (!page) return undefined;
    const restore = (text: string): string => text.replace(/\0(\d+)\0/g, (_all, at) => this.#withheld[at]!);
    const { status, url, headers } = withTexts(page, restore);
    return { status, url: new URL(url), headers, body: readFileSync(join(this.#folder, String(this.#count))) };
  }

  /** Notes a page that has another after it. */
  keep({ status, url, headers, body }: Reply): void {
    const number = this.#count++;
    if (number < this.#earlier.length) return;
    const bytes = bytesOf(body);
    // A token for the next page is no credential.
    const kept = Object.entries(headers).filter(([name]) => !isSecretHeader(name) || /next|page|continu/.test(name));
    const page = withTexts({ status, url, headers: Object.fromEntries(kept) }, (text) => this.#withhold(text));
    this.#keeping &&=
      !holdsSecret(bytes, this.#secrets) &&
      ![bytes, Buffer.from(JSON.stringify(page))].some((part) => mayHoldSecret(part));
    if (!this.#keeping) return;
    mkdirSync(this.#folder, { recursive: true });
    writeFileSync(join(this.#folder, String(number)), bytes);
    this.#log.append(page);
  }

  /** Forgets the pages, so that the next read asks afresh. */
  discard(): void {
    if (this.#count > 0) rmSync(this.#folder, { recursive: true, force: true });
  }
}
