import { execFileSync } from "node:child_process";

/** A fresh self-signed certificate for 127.0.0.1, with its key. It needs `openssl`. */
export function selfSigned() {
  const subject = ["-subj", "/CN=kirke-test", "-addext", "subjectAltName=IP:127.0.0.1"];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"];
  const pem = execFileSync("openssl", ["req", "-x509", "-days", "1", ...key, ...subject], { stdio: "pipe" }).toString();
  const at = pem.indexOf("-----BEGIN CERTIFICATE");
  return { key: pem.slice(0, at), cert: pem.slice(at) };
}
