"""How quickly input far past each stated limit is refused."""

import harness
from harness import Bench, attempt
from support import first_order
from support.limits import LIMITS

SHOWN = 3


def refusal(limit):
    with Bench() as bench:
        first_order.train(bench, "--method", "pid")
        send, answers = limit.prepare(bench, limit.far), []
        cost = bench.call(lambda: answers.append(send()))
        assert all(limit.refused(*answer) for answer in answers), answers
        return cost


def limits():
    costs = {name: attempt(name, lambda limit=limit: refusal(limit)) for name, limit in LIMITS.items()}
    names = sorted(filter(costs.get, costs), key=lambda name: -costs[name].seconds)
    harness.print_head(f"Past the {len(names)} limits", "Refused after")
    for name in names[:SHOWN]:
        harness.print_row(f"{LIMITS[name].far:,} {name}", costs[name])
    harness.print_row("The median", costs[names[len(names) // 2]])


if __name__ == "__main__":
    harness.main(limits)
