import type { BaseOptions, SASLOptions } from "@platformatic/kafka";
import { KirkeError } from "../../common/error.ts";
import { suggest } from "../../common/suggest.ts";
import type { ConnectorContext } from "../connector.ts";
import type { Location } from "../location.ts";
import { flagSetting, parseSettings, queryPairs } from "../location-settings.ts";
import { type AccessOptions, type Credentials, credentialsOf, tlsSettings } from "../service/credentials.ts";

export interface KafkaSettings {
  topic: string;
  client: Pick<BaseOptions, "bootstrapBrokers" | "tls" | "sasl">;
}

const mechanisms = ["plain", "scram-sha-256", "scram-sha-512"];

function saslFor(credentials: Credentials, mechanism: string, io: ConnectorContext): SASLOptions {
  io.conceal("bearer" in credentials ? credentials.bearer : credentials.password);
  if ("bearer" in credentials) return { mechanism: "OAUTHBEARER", token: credentials.bearer };
  if (!mechanisms.includes(mechanism.toLowerCase())) {
    throw new KirkeError("usage", `"${mechanism}" is not a SASL mechanism`, { hint: suggest(mechanism, mechanisms) });
  }
  return { mechanism: mechanism.toUpperCase() as SASLOptions["mechanism"], ...credentials };
}

/** Reads `kafka://user:password@host:port,host:port/topic?tls=true&sasl=plain`. An option wins over the URL. */
export function kafkaSettings(location: Location, options: AccessOptions, io: ConnectorContext): KafkaSettings {
  const shape = /^kafka:\/\/(?:([^:@]*)(?::(.*))?@)?([^/@?]+)\/([\w.-]{1,249})(?:\?([^@]*))?$/is;
  const [, username = "", password = "", hosts, topic, query = ""] = shape.exec(location.address) ?? [];
  const brokers = hosts?.split(",") ?? [];
  const isBroker = (broker: string): boolean => /^[^\s/]+$/.test(broker) && URL.canParse(`kafka://${broker}`);
  if (!topic || !brokers.every(isBroker)) {
    throw new KirkeError("usage", `${location.label} is not a Kafka location`, {
      hint: "Write kafka://host:port/topic. A topic's name has only letters, digits, dots, dashes and underscores.",
    });
  }
  const settings = parseSettings(queryPairs(query), { title: "Kafka", known: ["tls", "sasl"], ignored: [] });
  const urlTls = flagSetting(settings, "tls");
  const credentials = credentialsOf(options, { username, password });
  const mechanism = options.sasl ?? settings.get("sasl");
  if (mechanism !== undefined && (!credentials || "bearer" in credentials)) {
    const where = credentials ? "with bearer" : "without a username and a password";
    throw new KirkeError("usage", `sasl has no use ${where}`);
  }
  // A password crosses the network in the clear only on request.
  const tls = options.tls ?? urlTls ?? credentials !== undefined;
  const sasl = credentials && saslFor(credentials, mechanism ?? "plain", io);
  return { topic, client: { bootstrapBrokers: brokers, tls: tls ? tlsSettings(tls) : undefined, sasl } };
}

/** Whether messages are Avro rather than JSON. */
export function isAvro({ format, registry }: { format?: string; registry?: string }): boolean {
  const allowed = registry ? ["avro"] : ["json", "jsonl", "avro"];
  if (format === undefined || allowed.includes(format)) return (format ?? allowed[0]) === "avro";
  const why = registry ? "with a registry they are avro" : "they are json or avro";
  throw new KirkeError("usage", `Kafka messages cannot be ${format}: ${why}`);
}
