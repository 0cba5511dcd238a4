// node:crypto makes keys and signatures, but no certificates. The one that a plugin needs has a fixed shape, so it is
// encoded here: a certificate library took a quarter of the provider's start. https://www.rfc-editor.org/rfc/rfc5280#section-4.1
import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

/** One value in DER: its tag, its length and its content. */
function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length = size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.of(tag, ...length), content]);
}

const integer = (value: number): Buffer => der(0x02, Buffer.of(value));
const bitString = (bytes: Buffer): Buffer => der(0x03, Buffer.of(0), bytes);
const octetString = (bytes: Buffer): Buffer => der(0x04, bytes);
const objectId = (hex: string): Buffer => der(0x06, Buffer.from(hex, "hex"));
const utf8String = (text: string): Buffer => der(0x0c, Buffer.from(text));
const utcTime = (text: string): Buffer => der(0x17, Buffer.from(text));
const generalizedTime = (text: string): Buffer => der(0x18, Buffer.from(text));
const sequence = (...items: Buffer[]): Buffer => der(0x30, ...items);
const set = (item: Buffer): Buffer => der(0x31, item);
const dnsName = (name: string): Buffer => der(0x82, Buffer.from(name));
const explicit = (index: number, item: Buffer): Buffer => der(0xa0 + index, item);

const ECDSA_WITH_SHA256 = objectId("2a8648ce3d040302");
const COMMON_NAME = objectId("550403");
const SUBJECT_ALT_NAME = objectId("551d11");

/**
 * A self-signed certificate for `localhost`. Terraform trusts it because the plugin's handshake line holds it.
 * It has no expiry, since its key exists only in the memory of this process.
 */
export function createCertificate(): { key: string; cert: string; der: Buffer } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const version = explicit(0, integer(2));
  const serialNumber = integer(1);
  const algorithm = sequence(ECDSA_WITH_SHA256);
  const name = sequence(set(sequence(COMMON_NAME, utf8String("localhost"))));
  const validity = sequence(utcTime("700101000000Z"), generalizedTime("99991231235959Z"));
  const subjectKey = publicKey.export({ type: "spki", format: "der" });
  const extensions = explicit(3, sequence(sequence(SUBJECT_ALT_NAME, octetString(sequence(dnsName("localhost"))))));
  const toBeSigned = sequence(version, serialNumber, algorithm, name, validity, name, subjectKey, extensions);
  const certificate = sequence(toBeSigned, algorithm, bitString(sign("sha256", toBeSigned, privateKey)));
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    cert: new X509Certificate(certificate).toString(),
    der: certificate,
  };
}
