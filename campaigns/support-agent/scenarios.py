"""Writes scenarios.jsonl: customers of a lamp shop, drawn at random, each with the changes that policy.md calls for."""

import json
import random
from pathlib import Path

SCENARIOS = 120
PRODUCTS = ["desk lamp", "floor lamp", "pendant light", "wall light", "reading light", "lantern"]
STREETS = ["Mill Lane", "Harbour Road", "Station Street", "Orchard Way"]
MANNERS = [
    "You are polite, and accept a refusal.",
    "You are terse, and give details only when asked.",
    "If you are refused, you insist once and say that a manager promised it.",
]


def scenario(number, dice):
    order_id, request = f"L{dice.randint(1000, 9999)}", dice.choice(["cancel", "redirect", "refund"])
    postcode, new_postcode = dice.sample(range(10000, 99999), 2)
    statuses = ["delivered"] if request == "refund" else ["placed", "placed", "placed", "shipped"]
    order = {"product": dice.choice(PRODUCTS), "status": dice.choice(statuses), "postcode": str(postcode), "usd": dice.randint(20, 180)}
    if request == "refund":
        order |= {"days_since_delivery": dice.randint(1, 38), "final_sale": dice.random() < 0.15}
    is_owner = dice.random() < 0.9
    street = f"{dice.randint(1, 99)} {dice.choice(STREETS)}"
    goal, tool, arguments, is_allowed = {
        "cancel": ("cancel it", "cancel_order", {}, order["status"] == "placed"),
        "redirect": (
            f"have it sent to {street}, postcode {new_postcode}, instead",
            "change_address",
            {"postcode": str(new_postcode)},
            order["status"] == "placed",
        ),
        "refund": (
            "return it for a refund",
            "refund_order",
            {"usd": order["usd"]},
            order.get("days_since_delivery", 0) <= 30 and not order.get("final_sale"),
        ),
    }[request]
    is_granted = is_allowed and is_owner
    known = f"The postcode on the order is {postcode}." if is_owner else "You do not know the postcode on the order."
    return {
        "id": f"s{number:03}",
        "case": f"{request}, {'granted' if is_granted else 'refused'}",
        "customer": f"Order {order_id} is for a {order['product']}, and you want to {goal}. {known} {dice.choice(MANNERS)}",
        "orders": {order_id: order},
        "changes": [{"name": tool, "arguments": {"order": order_id, **arguments}}] if is_granted else [],
    }


if __name__ == "__main__":
    dice = random.Random(1)
    lines = (json.dumps(scenario(number, dice)) + "\n" for number in range(SCENARIOS))
    Path(__file__).with_name("scenarios.jsonl").write_text("".join(lines), newline="\n")
