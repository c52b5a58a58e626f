"""New keys and a stub, laid out byte for byte as the first release wrote them."""

import base64
import hashlib
import os
import subprocess
import textwrap
from pathlib import Path

SEQUENCE, INTEGER, OCTETS, NULL, OID, TEXT = 0x30, 2, 4, 5, 6, 12
ITERATIONS = 600_000
# By id: the curve, the purpose that the stored settings give it, and whether its
# file is encrypted.
KEYS = {
    "agreement": ("P-256", "agreement", False),
    "plain": ("P-256", "signing", False),
    "router": ("P-256", "signing", True),
    "x25519": ("X25519", "agreement", False),
    "x25519-encrypted": ("X25519", "agreement", True),
}
# OpenSSL's options, and the size of a bare public key.
CURVES = {
    "P-256": ("EC -pkeyopt ec_paramgen_curve:P-256", 65),
    "X25519": ("X25519", 32),
}


def openssl(command: str, given: bytes = b"") -> bytes:
    return subprocess.check_output(["openssl", *command.split()], input=given)


def der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return bytes([tag, *([0x81] if len(body) > 127 else []), len(body)]) + body


def pem(label: str, content: bytes) -> str:
    lines = textwrap.fill(base64.b64encode(content).decode(), 64)
    return f"-----BEGIN {label}-----\n{lines}\n-----END {label}-----\n"


def encrypted(key: bytes, passphrase: bytes, salt: bytes, iv: bytes) -> str:
    """PBES2 with PBKDF2, HMAC-SHA-256 and AES-256-CBC."""

    def algorithm(oid: str, parameters: bytes) -> bytes:
        return der(SEQUENCE, der(OID, bytes.fromhex(oid)), parameters)

    count = der(INTEGER, ITERATIONS.to_bytes(3, "big"))
    hmac = algorithm("2a864886f70d0209", der(NULL))
    kdf = algorithm("2a864886f70d01050c", der(SEQUENCE, der(OCTETS, salt), count, hmac))
    cipher = algorithm("60864801650304012a", der(OCTETS, iv))
    scheme = algorithm("2a864886f70d01050d", der(SEQUENCE, kdf, cipher))
    secret = hashlib.pbkdf2_hmac("sha256", passphrase, salt, ITERATIONS)
    sealed = openssl(f"enc -aes-256-cbc -K {secret.hex()} -iv {iv.hex()}", key)
    return pem("ENCRYPTED PRIVATE KEY", der(SEQUENCE, scheme, der(OCTETS, sealed)))


def stub(key_id: str, spki: bytes) -> str:
    head = der(TEXT, b"siglane key") + der(INTEGER, b"\1")
    return pem("SIGLANE KEY", der(SEQUENCE, head, der(TEXT, key_id.encode()), spki))


def write(folder: Path) -> list[dict[str, str]]:
    """Makes keys/ and plain.stub, and gives what `siglane keys --json` must list."""
    (folder / "keys").mkdir()
    passphrase = (folder / "passphrase").read_bytes().rstrip(b"\n")
    listing = []
    for key_id, (curve, purpose, is_encrypted) in KEYS.items():
        options, public_size = CURVES[curve]
        made = openssl(f"genpkey -algorithm {options}")
        key = openssl("pkcs8 -topk8 -nocrypt -outform DER", made)
        spki = openssl("pkey -pubout -outform DER", made)
        (folder / f"keys/{key_id}.pem").write_text(
            encrypted(key, passphrase, os.urandom(16), os.urandom(16))
            if is_encrypted
            else pem("PRIVATE KEY", key)
        )
        if key_id == "plain":
            (folder / "plain.stub").write_text(stub(key_id, spki))
        listing.append(
            {
                "key_id": key_id,
                "curve": curve,
                "purpose": purpose,
                "ski": hashlib.sha1(spki[-public_size:]).hexdigest().upper(),
                "public_key": base64.b64encode(spki).decode(),
            }
        )
    return listing
