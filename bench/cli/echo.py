"""A long-lived worker whose output is its input."""

import json
import sys

with open(3, "w") as replies:
    for line in sys.stdin:
        request = json.loads(line)
        replies.write(json.dumps({"id": request["id"], "output": request["input"]}) + "\n")
        replies.flush()
