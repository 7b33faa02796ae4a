import { chmodSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { tempFolder } from "../../../../../../test/cli.ts";
import { testDatabases } from "../../../../../../test/databases.ts";
import { selfSigned } from "../../../../../../test/servers/certificate.ts";
import { needsMysql, startMysql } from "../../../../../../test/servers/mysql.ts";
import { describeWith, findProgram } from "../../../../../../test/servers/server.ts";

const { at } = testDatabases();

describeWith({ ...needsMysql, openssl: findProgram("openssl") }, "a MySQL location", () => {
  let server;
  let url;
  let ca;
  beforeAll(async () => {
    const folder = tempFolder(selfSigned());
    chmodSync(folder, 0o755);
    ca = join(folder, "cert");
    server = await startMysql({ settings: { "ssl-cert": ca, "ssl-key": join(folder, "key") } });
    url = await server.freshDatabase();
  }, 120_000);
  afterAll(() => server.stop());
  const tlsAt = async (location) => (await at(location).query("show status like 'Ssl_version'"))[0][1];

  test.each([
    ["useSSL=false&serverTimezone=UTC&useUnicode=true&characterEncoding=utf8", ""],
    ["ssl_disabled=true", ""],
    ["charset=utf8mb4&parseTime=True&tls=skip-verify", "TLSv1.3"],
    ["useSSL=true&requireSSL=true&verifyServerCertificate=false", "TLSv1.3"],
    ["sslMode=VERIFY_IDENTITY&ssl-ca=$CA&connection_limit=5", "TLSv1.3"],
  ])("takes %s", async (query, version) => {
    expect(await tlsAt(`${url}?${query.replace("$CA", ca)}`)).toBe(version);
  });

  test("takes the schemes and the socket of SQLAlchemy and Rails", async () => {
    expect(await tlsAt(`${url.replace("mysql:", "mysql+pymysql:")}?unix_socket=${server.socket}`)).toBe("");
    expect(await tlsAt(`${url.replace("mysql:", "mysql2:")}?pool=5`)).toBe("TLSv1.3");
  });

  test.each([
    "sslaccept=strict",
    'ssl={"rejectUnauthorized":true}',
    "tls=true",
    "verifyServerCertificate=true",
    "ssl_verify_identity=true",
  ])("checks the certificate with %s", async (query) => {
    await expect(tlsAt(`${url}?${query}`)).rejects.toThrow(/self-signed/);
  });

  test.each([
    ["ssl-mod=REQUIRED", '"ssl-mod" is not a setting', 'Did you mean "ssl-mode"?'],
    ["useSSL=ture", "useSSL has a value that it cannot take", 'Did you mean "true"?'],
    ["sessionVariables=sql_mode=''", "cannot obey the setting sessionVariables", expect.any(String)],
    ["host=127.0.0.1,127.0.0.1", "several hosts", "Name one host."],
  ])("refuses %s", async (query, message, hint) => {
    await expect(tlsAt(`${url}?${query}`)).rejects.toMatchObject({
      code: "usage",
      message: expect.stringContaining(message),
      hint,
    });
  });
});
