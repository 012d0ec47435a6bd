import pytest
from support.browser import Browser
from support.site import Site
from support.tank_device import TankDevice

PID = '[[fallback]]\ninput = "inflow"\noutput = "level"\nkp = 1.0\nki = 1.0\nbias = 4.0\n'


@pytest.fixture
def browser():
    with Browser() as browser:
        yield browser
        assert browser.get_log("browser") == []


@pytest.fixture
def site(lab):
    site = Site(lab)
    yield site
    site.close()


@pytest.fixture
def new_tank(lab):
    """Makes a device, and its rig file with a PID and much patience."""
    devices = []

    def make(name, path=None):
        devices.append(TankDevice())
        text = devices[-1].rig(period_s=0.1, timeout_s=60, more=PID)
        lab.write(path or f"{name}.toml", "fallback_s = 600" + text.replace('"tank"', f'"{name}"'))
        return devices[-1]

    yield make
    for device in devices:
        device.cable.flowing.set()
    for process in reversed(lab.processes):
        process.terminate()
        process.wait()
    for device in devices:
        device.close()
