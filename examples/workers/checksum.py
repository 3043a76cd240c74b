"""A long-lived worker: find . -type f | taskyard run --worker -- python3 checksum.py"""

import hashlib
import json
import sys


def handle(path):
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return f"{digest.hexdigest()}  {path}"


with open(3, "w") as replies:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            reply = {"output": handle(request["input"])}
        except FileNotFoundError:
            reply = {"error": "no such file", "retry": False}
        except Exception as error:
            reply = {"error": str(error)}
        print(json.dumps({"id": request["id"], **reply}), file=replies, flush=True)
