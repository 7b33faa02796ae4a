import { once } from "node:events";
import net from "node:net";
import tls from "node:tls";
import { onTestFinished } from "vitest";

export const api = { produce: 0, metadata: 3, saslHandshake: 17, versions: 18, saslAuthenticate: 36 };

function int(bytes, value) {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntBE(value, 0, bytes);
  return buffer;
}
const framed = (...parts) => Buffer.concat([int(4, Buffer.concat(parts).length), ...parts]);

function onFrames(socket, handle) {
  let pending = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE(0)) {
      const frame = pending.subarray(4, 4 + pending.readInt32BE(0));
      pending = pending.subarray(4 + frame.length);
      handle(frame);
    }
  });
}

/**
 * Stands before a one-broker mock cluster for one test, and adds what the mock lacks: TLS, a SASL PLAIN login, and
 * faults. `onProduce(number, batch)` can answer "drop" (cut the connection), "stall" or a Kafka error code.
 */
export async function kafkaGateway(broker, { certificate, login, onProduce } = {}) {
  const [host, brokerPort] = broker.split(":");
  const advertised = (port) => Buffer.concat([Buffer.from(host), int(4, Number(port))]);
  const sockets = new Set();
  let produced = 0;

  const connect = (client) => {
    const upstream = net.connect({ host, port: Number(brokerPort), noDelay: true });
    const cut = () => [client, upstream].map((socket) => socket.destroy());
    for (const socket of [client, upstream]) sockets.add(socket.on("error", cut).on("close", cut));
    const asked = new Map();
    let allowed = !login;
    onFrames(client, (frame) => {
      const [key, version, id] = [frame.readInt16BE(0), frame.readInt16BE(2), frame.subarray(4, 8)];
      const body = frame.subarray(10 + frame.readInt16BE(8));
      const reply = (...parts) => client.write(framed(id, ...parts));
      if (key === api.saslHandshake) return reply(int(2, 0), int(4, 1), int(2, 5), Buffer.from("PLAIN"));
      if (key === api.saslAuthenticate) {
        allowed = body.subarray(4).toString() === `\0${login.username}\0${login.password}`;
        return reply(int(2, allowed ? 0 : 58), int(2, -1), int(4, 0));
      }
      if (!allowed && key !== api.versions) return cut();
      if (key === api.produce) {
        const topicEnd = 14 + body.readInt16BE(12);
        const fault = onProduce?.(++produced, body.subarray(topicEnd + 12));
        if (fault === "drop") return cut();
        if (fault === "stall") return;
        if (fault) return reply(body.subarray(8, topicEnd + 8), int(2, fault), Buffer.alloc(28));
      }
      asked.set(id.toString("hex"), { key, version });
      upstream.write(framed(frame));
    });
    onFrames(upstream, (frame) => {
      const { key, version } = asked.get(frame.toString("hex", 0, 4));
      if (key === api.metadata) advertised(port).copy(frame, frame.indexOf(advertised(brokerPort)));
      if (key !== api.versions || version > 2 || frame.readInt16BE(4) !== 0) return client.write(framed(frame));
      const sasl = [api.saslHandshake, 0, 1, api.saslAuthenticate, 0, 0].map((value) => int(2, value));
      client.write(framed(frame.subarray(0, 6), int(4, frame.readInt32BE(6) + 2), ...sasl, frame.subarray(10)));
    });
  };

  const server = certificate ? tls.createServer(certificate, connect) : net.createServer({ noDelay: true }, connect);
  await once(server.listen(0, host), "listening");
  const { port } = server.address();
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `${host}:${port}`;
}
