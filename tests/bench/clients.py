"""The Python client and the dashboard, connected to a bench's server."""

import importlib
import sys
from contextlib import contextmanager

from harness import megabytes
from support import python_client
from support.browser import Browser, open_dashboard
from support.programs import BIN

# Clicks an element or opens an address, and waits until the page has drawn a text in an element.
ACT_AND_WAIT = """
const [target, selector, text, done] = arguments;
if (target.click) target.click();
else location.hash = target;
const look = () => [...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text))
  ? requestAnimationFrame(() => done()) : setTimeout(look, 2);
look();
"""


def python(bench):
    """A client from the built wheel."""
    if "flyball" not in sys.modules:
        sys.path.insert(0, str(python_client.install(bench)))
    return importlib.import_module("flyball").Client(bench.address, program=str(BIN / "flyball"))


class Dashboard:
    """Costs last until the page shows (selector, text). The client's memory is that of `flyball ui`."""

    def __init__(self, bench, browser):
        self.bench, self.browser = bench, browser
        browser.set_script_timeout(20)
        browser.get(open_dashboard(bench))
        self.process = bench.processes[-1]

    def load(self, address):
        self.browser.go(f"#/{address}")
        self.browser.refresh()
        self.browser.element("//main/*/*")

    def cost(self, prepare, selector, text=""):
        """`prepare` is not timed, and returns what to click or to open."""
        targets = []
        cost = self.bench.call(
            lambda: self.browser.execute_async_script(ACT_AND_WAIT, targets.pop(), selector, text),
            before=lambda: targets.append(prepare()),
        )
        cost.client = megabytes(self.process.pid)
        return cost

    def visit(self, address, *shown):
        return self.cost(lambda: self.load("jobs") or f"#/{address}", *shown)


@contextmanager
def dashboard(bench):
    with Browser() as browser:
        yield Dashboard(bench, browser)
