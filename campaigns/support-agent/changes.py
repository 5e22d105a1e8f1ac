"""Grades what the agent did: it passes if its changes to orders are exactly those that the policy calls for."""

import json
import sys

given = json.load(sys.stdin)
# A call that gave an error, or was never run, changed nothing. Nobody grades how a street is spelt.
made = [
    {"name": call["name"], "arguments": {key: value for key, value in call["arguments"].items() if key != "street"}}
    for call in given["tool_calls"]
    if call["name"] != "get_order" and call["result"] is not None and not call.get("is_error")
]
due = given["item"]["changes"]
print(json.dumps({"verdict": "right" if made == due else "wrong", "reason": f"made {json.dumps(made)}; due {json.dumps(due)}"}))
