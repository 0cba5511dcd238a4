import { createPrivateKey, X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { createCertificate } from "../../../src/tfplugin/certificate.ts";

// The length of a signature varies, and with it the encoding of the whole certificate.
test("every certificate is for localhost, is valid now, and is signed by its own key", () => {
  for (let i = 0; i < 50; i++) {
    const { key, cert, der } = createCertificate();
    const certificate = new X509Certificate(cert);
    expect(certificate.raw).toEqual(der);
    expect(certificate.subjectAltName).toBe("DNS:localhost");
    expect(Date.parse(certificate.validFrom)).toBeLessThan(Date.now());
    expect(Date.parse(certificate.validTo)).toBeGreaterThan(Date.now());
    expect(certificate.verify(certificate.publicKey)).toBe(true);
    expect(certificate.checkPrivateKey(createPrivateKey(key))).toBe(true);
  }
});
