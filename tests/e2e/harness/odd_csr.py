"""PKCS #10 requests for node certificates, written byte by byte so that they can be as odd as we like.

Each odd one holds two names, in places where two parsers might each pick a different one.
"""
import base64

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

INTEGER, BIT_STRING, OCTET_STRING, OID, SEQUENCE, SET, CONSTRUCTED, CONTEXT = 2, 3, 4, 6, 0x30, 0x31, 0x20, 0x80
UTF8, NUMERIC, PRINTABLE, T61, IA5, VISIBLE, GENERAL, UNIVERSAL, BMP = 12, 18, 19, 20, 22, 26, 27, 28, 30
COMMON_NAME, ORGANIZATION, UNIT, SURNAME = b"\x55\x04\x03", b"\x55\x04\x0a", b"\x55\x04\x0b", b"\x55\x04\x04"
ECDSA_WITH_SHA256 = bytes.fromhex("2a8648ce3d040302")
LABEL = b"CERTIFICATE REQUEST"
KEY = ec.generate_private_key(ec.SECP256R1())


def der(tag, *parts):
    content = b"".join(parts)
    if len(content) < 128:
        return bytes([tag, len(content)]) + content
    length = len(content).to_bytes((len(content).bit_length() + 7) // 8, "big")
    return bytes([tag, 0x80 | len(length)]) + length + content


def string(text, tag=UTF8):
    return der(tag, text.encode({UNIVERSAL: "utf-32-be", BMP: "utf-16-be"}.get(tag, "utf-8")))


def attribute(oid, *values):
    return der(SEQUENCE, der(OID, oid), *values)


def common_name(value):
    return der(SET, attribute(COMMON_NAME, value))


NODES_GROUP = attribute(ORGANIZATION, string("system:nodes"))


def signed(*names):
    """The DER of a request whose subject is O=system:nodes, followed by these relative names."""
    key = KEY.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    info = der(SEQUENCE, der(INTEGER, b"\0"), der(SEQUENCE, der(SET, NODES_GROUP), *names), key,
               der(CONTEXT | CONSTRUCTED))
    return der(SEQUENCE, info, der(SEQUENCE, der(OID, ECDSA_WITH_SHA256)),
               der(BIT_STRING, b"\0", KEY.sign(info, ec.ECDSA(hashes.SHA256()))))


def pem(data, label=LABEL, width=64, newline=b"\n", headers=()):
    text = base64.b64encode(data)
    lines = [text[at:at + width] for at in range(0, len(text), width)]
    return newline.join([b"-----BEGIN " + label + b"-----", *headers, *lines, b"-----END " + label + b"-----", b""])


def readable_value(random, text):
    return string(text, random.choices([UTF8, PRINTABLE, IA5, T61, BMP], [3, 3, 3, 1, 1])[0])


def odd_value(random, text, other):
    raw = text.encode()
    return random.choice([
        string(text, random.choice([NUMERIC, VISIBLE, GENERAL, UNIVERSAL, OCTET_STRING, CONTEXT | UTF8])),
        string(text, UNIVERSAL),
        der(CONSTRUCTED | UTF8, der(UTF8, raw[:14]), der(UTF8, raw[14:])),
        bytes([CONSTRUCTED | UTF8, 0x80]) + der(UTF8, raw) + b"\0\0",  # indefinite length
        bytes([UTF8, 0x81, len(raw)]) + raw,  # a length that is longer than it need be
        bytes([0x1f, UTF8, len(raw)]) + raw,  # the same for the tag
        der(BIT_STRING, b"\0", raw),
        der(SEQUENCE, string(text)),
        der(UTF8, raw[:-1], bytes([0xc0 | raw[-1] >> 6, 0x80 | raw[-1] & 0x3f])),  # overlong UTF-8
        der(T61, raw, b"\xe9"),
        der(BMP, text.encode("utf-16-le")),
        string(text + "\0", BMP),  # Go drops this terminator
        string(text) + string(other),  # Go ignores what follows the value
        readable_value(random, text + random.choice(["\0", "\n", "/CN=", ",CN=", "+CN="]) + other),
        readable_value(random, random.choice([f" {text}", f"{text} ", f"{text}.", f"\ufeff{text}", text.upper()])),
    ])


def odd_subject(random, text, other):
    """Relative names, in which `text` is the likelier common name."""
    value, decoy = readable_value(random, text), readable_value(random, other)
    odd, odd_decoy = odd_value(random, text, other), odd_value(random, other, text)
    one_name = [
        [common_name(value)],
        [common_name(value), der(SET, attribute(random.choice([UNIT, SURNAME, COMMON_NAME + b"\x01"]), decoy))],
        [der(SET, attribute(COMMON_NAME, value), attribute(UNIT, decoy))],
        [der(SET), common_name(value)],
    ]
    doubtful = [
        [common_name(odd)],
        [common_name(value), common_name(decoy)],
        [common_name(value), common_name(odd_decoy)],
        [der(SET, attribute(COMMON_NAME, value), attribute(COMMON_NAME, decoy))],
        [common_name(value), der(SET, attribute(b"\x55\x04\x80\x03", decoy))],  # 2.5.4.3 again, padded
        [der(SET, attribute(UNIT, value))],
    ]
    names = random.choice(one_name) if random.random() < 0.6 else random.choices(doubtful, [8, 3, 3, 2, 1, 1])[0]
    random.shuffle(names)
    return names


def wrapped(random, data):
    return pem(data, width=random.choice([64, 64, 76, 4, 61, 4096]), newline=random.choice([b"\n", b"\n", b"\r\n"]))


def odd_framing(random, data, decoy_data):
    """PEM text around `data`, often with a second request that some parser might prefer."""
    block, decoy = wrapped(random, data), pem(decoy_data)
    one_block = [
        block.rstrip(),
        block + b"\n \t\n",
        b"\n\n" + block + b"\n\n",
        b"Certificate Request:\n  Subject: CN=other\n" + block,
        block + b"trailing text\0",
        block.replace(b"\n", b" \t\n"),
        pem(data, headers=[b"Comment: hello", b""]),
        pem(data + decoy_data),
    ]
    # A first block that some parsers take and others pass over.
    first = [
        b"\xef\xbb\xbf" + decoy,
        random.choice([b" ", b"\t", b"\0", b"\r", b"-", b"x\r"]) + decoy,
        b"x" * random.choice([253, 254, 255, 256]) + decoy,  # OpenSSL reads a line in pieces of this size
        decoy.replace(b"END CERTIFICATE", b"END NEW CERTIFICATE"),
        decoy.replace(b"-----\n", random.choice([b"-----x\n", b"-----\0\n", b"-----\x0b\n"]), 1),
        decoy.rstrip() + b"junk\n",
        decoy[:decoy.index(b"-----END")],
        decoy.replace(b"\n-----END", random.choice([b"\n*\n", b"\n-\n", b"\n====\n", b"\0\n"]) + b"-----END"),
        pem(decoy_data, newline=b"\r") + b"\n",
        pem(decoy_data, headers=[b"Comment: hello"]),
        pem(decoy_data, headers=[b"Proc-Type: 4,ENCRYPTED", b""]),
        pem(decoy_data, label=random.choice([b"NEW " + LABEL, b"CERTIFICATE", LABEL.lower()])),
        decoy,
    ]
    if random.random() < 0.5:
        return random.choice(one_block)
    return random.choice(first) + block


def odd_request(random, node, other_node):
    text, other = f"system:node:{node}", f"system:node:{other_node}"
    decoy = signed(common_name(string(other)))
    # Mostly one part is odd at a time, so that a refusal of one part doesn't hide how the other is read.
    part = random.choices(["subject", "framing", "both"], [6, 3, 1])[0]
    if part == "framing":
        return odd_framing(random, signed(common_name(string(text))), decoy)
    data = signed(*odd_subject(random, text, other))
    return wrapped(random, data) if part == "subject" else odd_framing(random, data, decoy)
