"""The dashboard's Stop and Cancel, and what it shows when a cable or the server fails."""

import hashlib
import os
import signal
import time

import pytest
from support.api import FakeGateway, excited_tank, message_class, samples, state
from support.browser import CONFIRMATION, attach, open_dashboard
from support.programs import eventually
from support.tank_device import SAFE, train_tank_policy

HOLD = {"until_stopped": True, "deployment": {"references": [{"setpoint": 2}]}}


@pytest.fixture
def operator(site):
    return site.user("laptop")


@pytest.fixture
def running(site, new_tank):
    def start(name, machine=None):
        tank = new_tank(name)
        site.connect(name, f"{name}.toml", machine)
        site.api("Runs.Start", rig=name, spec=HOLD)
        tank.wait_until_moved()
        return tank

    return start


def visit(browser, machine, address="#/rigs"):
    browser.get(open_dashboard(machine))
    browser.go(address)


@pytest.mark.parametrize(
    "way", ["Cancel", "Stop tank", "another user's Stop", pytest.param("closing the page", marks=pytest.mark.campaign)]
)
def test_a_slow_start_can_be_called_off(site, operator, new_tank, browser, way):
    tank = new_tank("tank")
    site.connect("tank", "tank.toml")
    visit(browser, operator, "#/rig/tank")
    tank.cable.flowing.clear()
    if way == "another user's Stop":
        site.user("bench").start("flyball", "record", "tank", "--until-stopped")
    else:
        for label in ("Record", CONFIRMATION, "Start recording"):
            browser.press(label)
    eventually(lambda: site.api("Runs.List").runs)
    if way == "closing the page":
        browser.get("about:blank")
    elif way == "Cancel":
        browser.press("Cancel")
    else:
        browser.press("Stop tank")
        browser.see("Stopped tank before its run began.", "#messages")
    tank.cable.flowing.set()
    eventually(lambda: not site.api("Runs.List").runs or tank.writes)
    assert tank.writes == []


def test_a_double_click_stops_one_rig_and_stop_all_misses_none(site, operator, running, browser):
    tanks = {name: running(name) for name in ("one", "two", "three")}
    visit(browser, operator, "#/rig/one")
    browser.double_click("Stop one", lambda: browser.see("idle", ".title"))
    assert tanks["one"].inflow == SAFE and not browser.text(".dialog")

    browser.press("Rigs")
    browser.press("Stop…")
    browser.double_click(f"Stop two ({site.api('Admin.WhoAmI').user})", lambda: browser.see("Stopped two."))
    assert tanks["two"].inflow == SAFE

    browser.go("#/rig/two")  # Here, the only rig that runs is not the one in view.
    browser.press("Stop…")
    browser.see("Stop three", ".dialog")
    tanks["three"].wait_until_moved()
    tanks["four"] = running("four")
    browser.press("Stop all")
    eventually(lambda: [tank.inflow for tank in tanks.values()] == [SAFE] * 4)


def test_stop_ends_a_fallback_pid(site, operator, new_tank, browser, tmp_path):
    policy = train_tank_policy(tmp_path, "--method", "pid", period_s=0.1).read_bytes()
    header, body = policy.split(b"\n", 1)
    broken = message_class("flyball.v1.PolicyFile").FromString(body)
    mix = broken.tables[-1].values
    mix[0] = broken.tables[-2].values[1] = 1e300  # The command overflows.
    body = broken.SerializeToString()
    file = b"%s %s\n%s" % (header.rsplit(b" ", 1)[0], hashlib.sha256(body).hexdigest().encode(), body)
    deployment = HOLD["deployment"] | {"policy": site.api("Models.Upload", file=file).meta.id}
    tank = new_tank("tank")
    site.connect("tank", "tank.toml")
    site.api("Runs.Start", rig="tank", spec=HOLD | {"deployment": deployment})
    eventually(lambda: state(site.api("Rigs.Get", rig="tank")) == "FAULTED")
    tank.wait_until_moved()

    visit(browser, operator, "#/rig/tank")
    browser.press("Stop tank")
    browser.see("Stopped tank.", "#messages")
    assert tank.inflow == SAFE
    browser.see("Reset fault")


def test_a_rig_that_is_cut_off_stays_in_view_and_its_stop_spares_the_others(site, operator, running, browser):
    lost, other = running("lost"), running("other")
    visit(browser, operator)
    eventually(lambda: browser.text().count("→ 2.0") == 2)
    site.cables["lost"].flowing.clear()
    cut = time.monotonic()
    eventually(lambda: state(site.api("Rigs.Get", rig="lost")) == "OFFLINE", timeout=5)
    browser.see("It may still be moving", ".card")
    browser.see("no samples are arriving", ".card .past")
    print(f"The page showed the silent cut after {time.monotonic() - cut:.1f} s.")

    site.cables["lost"].cut()
    browser.refresh()
    browser.see("It may still be moving", ".card")
    browser.press("lost")
    browser.press("Stop lost")
    browser.see("lost may still be running", "#messages")
    other.wait_until_moved()

    site.cables["lost"].restore()
    browser.see("running", ".title")
    browser.press("Stop lost")
    browser.see("Stopped lost.", "#messages")
    assert lost.inflow == SAFE


def test_values_are_not_live_while_only_the_samples_stall(site, operator, browser):
    gateway = FakeGateway(site.api)
    gateway.start()
    visit(browser, operator)
    browser.see("no samples are arriving", ".past")

    def live():
        gateway.deliver(gateway.batch(samples=samples([gateway.sequence], [5], [7])))
        return "7.00" in browser.text(".input .value")

    eventually(live)
    browser.see("–", ".past .input .value")
    assert "running" in browser.text(".badge")


def test_without_the_server_stop_reaches_only_the_very_gateway(site, operator, running, new_tank, browser):
    near, far = running("near", operator), running("far")
    new_tank("far", "rehearsal.toml")
    shared = operator.env.pop("FLYBALL_SERVER")
    attach(operator, "rehearsal.toml")
    operator.env["FLYBALL_SERVER"] = shared
    visit(browser, operator, "#/rig/far")
    browser.see("Stop far", "#stop")
    site.server.kill()
    browser.see("not live", "#outage")
    browser.press("Stop far")
    eventually(lambda: "left alone" in browser.text("#messages") or "Stopped" in browser.text("#messages"))
    assert "far may still be running" in browser.text("#messages") and "Stopped" not in browser.text("#messages")
    far.wait_until_moved()

    browser.go("#/rig/near")
    browser.press("Stop near")
    browser.see("Stopped near.", "#messages")
    assert near.inflow == SAFE


def test_stop_works_while_the_server_hangs_and_holds_every_connection(site, operator, running, browser):
    tank = running("tank", operator)
    visit(browser, operator)
    browser.see("Stop tank")
    os.kill(site.server.process.pid, signal.SIGSTOP)
    try:
        hog = (
            "import('./api.js').then(({ call }) => { for (let i = 0; i < 12; ++i) call('Rigs/List').catch(() => {}) })"
        )
        browser.execute_script(f"return {hog}")
        browser.press("Stop tank")
        browser.see("Stopped tank.", "#messages")
        assert tank.inflow == SAFE
        browser.see("not live", "#outage")
    finally:
        os.kill(site.server.process.pid, signal.SIGCONT)


@pytest.mark.parametrize("outage", ["cut", "hang"])
def test_a_page_that_is_loaded_in_an_outage_says_so_and_recovers(site, operator, browser, outage):
    site.api.upload(excited_tank())
    url, cable = open_dashboard(operator), site.cables["laptop"]
    browser.get(url)
    browser.see("laptop · operator")
    fail, mend = (cable.cut, cable.restore) if outage == "cut" else (cable.flowing.clear, cable.flowing.set)
    for load in (lambda: browser.go("#/dataset/dataset-1"), browser.refresh):
        fail()
        load()
        browser.see("Waiting for the server", "main")
        browser.see("not live", "#outage")
        mend()
        browser.see("Label", ".heading")
        eventually(lambda: not browser.element("//*[@id='outage']").is_displayed())


def test_a_page_outlasts_the_private_server_and_waits_for_its_rig(lab, new_tank, browser):
    server = lab.start("flyball-server")
    eventually((lab.home / "server.sock").exists)
    visit(browser, lab, "#/rig/tank")
    browser.see("tank has no gateway here")
    server.kill()
    server.wait()
    browser.refresh()
    browser.see("tank has no gateway here")
    new_tank("tank")
    attach(lab, "tank.toml")
    browser.see("Record", ".actions")
