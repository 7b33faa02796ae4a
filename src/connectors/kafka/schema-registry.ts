import { KirkeError } from "../../common/error.ts";
import { redactUrl } from "../../graph/credentials.ts";
import type { ConnectorContext } from "../connector.ts";
import { Client } from "../http/client.ts";
import { labelOf, payloadOf } from "../http/request.ts";
import type { AccessOptions } from "../service/credentials.ts";

/** A Confluent message starts with a zero byte and its schema's id. */
export const PREFIX_BYTES = 5;

/** A Confluent schema registry. Its credentials are those in its own URL, never the brokers'. */
export class SchemaRegistry {
  readonly #client: Client;

  constructor({ registry = "", tls }: AccessOptions, io: ConnectorContext) {
    const location = { address: String(registry), ...redactUrl(String(registry)) };
    if (!/^https?:/i.test(location.address))
      throw new KirkeError("usage", `registry is not an HTTP URL: ${location.label}`);
    const isEncrypted = /^https:/i.test(location.address);
    // Registering a schema twice gives the same id, so any request may be repeated.
    this.#client = new Client(location, "read", { tls: isEncrypted ? tls : undefined, retries: 3 }, io);
  }

  async #ask(path: string, body?: object): Promise<Record<string, unknown>> {
    const url = new URL(this.#client.url);
    url.pathname = `${url.pathname.replace(/\/$/, "")}/${path}`;
    const payload = body && { ...payloadOf(body)!, type: "application/vnd.schemaregistry.v1+json" };
    const reply = await this.#client.send({ method: body ? "POST" : "GET", url, payload });
    try {
      return Object(JSON.parse(String(reply.body)));
    } catch {
      throw new KirkeError("io", `${labelOf(url)} is not a schema registry: its reply is not JSON`);
    }
  }

  async check(): Promise<void> {
    await this.#ask("subjects");
  }

  /** The id of a schema for a topic's values. The registry refuses one that breaks its compatibility rule. */
  async register(topic: string, schema: unknown): Promise<number> {
    const { id } = await this.#ask(`subjects/${topic}-value/versions`, { schema: JSON.stringify(schema) });
    if (Number.isInteger(id)) return id as number;
    throw new KirkeError("io", `${labelOf(this.#client.url)} is not a schema registry: its reply has no id`);
  }

  /** The text of the Avro schema with this id. */
  async schema(id: number): Promise<string> {
    const { schema, schemaType = "AVRO", references } = await this.#ask(`schemas/ids/${id}`);
    const refers = Array.isArray(references) && references.length > 0;
    if (schemaType === "AVRO" && !refers) return String(schema);
    const hint = "Kirke reads Avro schemas that stand alone.";
    const why = refers ? "refers to others" : `is ${schemaType}`;
    throw new KirkeError("data", `schema ${id} cannot be read: it ${why}`, { hint });
  }
}
