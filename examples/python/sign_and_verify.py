"""Signs a batch with the server's first signing key, and verifies it there.

python3 -m venv .venv && . .venv/bin/activate
pip install -r requirements.txt
./generate
python3 sign_and_verify.py unix:$XDG_RUNTIME_DIR/siglane.sock
"""

import sys

import grpc
from siglane.v1 import signature_pb2 as pb
from siglane.v1.signature_pb2_grpc import SignatureServiceStub

TIMEOUT_SECONDS = 30


def run(channel: grpc.Channel) -> None:
    client = SignatureServiceStub(channel)
    keys = client.ListKeys(pb.ListKeysRequest(), timeout=TIMEOUT_SECONDS).keys
    key = next((k for k in keys if k.purpose == pb.KEY_PURPOSE_SIGNING), None)
    if key is None:
        sys.exit("the server has no signing key; start it with --keys")

    messages = ["192.0.2.0/24 from AS64496", "2001:db8::/32 from AS64496"]
    sign = pb.SignBatchRequest(key_id=key.key_id)
    for message in messages:
        sign.items.add(message=message.encode())
    signed = client.SignBatch(sign, timeout=TIMEOUT_SECONDS)
    # Results come in the items' order, and each may fail by itself.
    signatures = []
    for message, result in zip(messages, signed.results):
        if result.status != pb.ITEM_STATUS_OK:
            sys.exit(f"{message}: {pb.ItemStatus.Name(result.status)}")
        signatures.append(result.signature)
    print(f"signed {len(signatures)} messages with {key.key_id}")

    # A forgery: another message under the first signature.
    messages.append("192.0.2.0/24 from AS64511")
    signatures.append(signatures[0])

    verify = pb.VerifyBatchRequest(public_keys=[key.public_key])
    for message, signature in zip(messages, signatures):
        verify.items.add(key_index=0, message=message.encode(), signature=signature)
    verified = client.VerifyBatch(verify, timeout=TIMEOUT_SECONDS)
    for message, verdict in zip(messages, verified.verdicts):
        print(f"{message}: {pb.Verdict.Name(verdict)}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: sign_and_verify.py unix:PATH")
    # A Unix socket needs no TLS. Over TCP, use grpc.secure_channel.
    with grpc.insecure_channel(sys.argv[1]) as channel:
        try:
            run(channel)
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
