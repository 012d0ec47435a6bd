"""A shared server with TLS, and the machines of its users and its rigs."""

import json

from support.api import Server
from support.programs import Lab, eventually, free_port
from support.relay import Relay


class Machine(Lab):
    """A FLYBALL_HOME of its own in the lab's folder. Its processes end with the lab."""

    def __init__(self, lab, name):
        super().__init__(lab.folder)
        self.home = lab.folder / f"{name}-home"
        self.env["FLYBALL_HOME"] = str(self.home)
        self.processes = lab.processes


class Site:
    """`api` is the server's owner's. `cables` has one for each token, by its name."""

    def __init__(self, lab):
        self.lab, self.cables = lab, {}
        lab.run("server", "init", "--host", "127.0.0.1")
        self.server = Server(lab)

    @property
    def api(self):
        return self.server.api

    def credentials(self, name, role, rig=""):
        token = self.api("Admin.CreateToken", name=name, role=role, rig=rig)
        assert "BEGIN CERTIFICATE" in token.certificate
        self.cables[name] = Relay(free_port(), int(self.server.address.split(":")[1]))
        address = f"127.0.0.1:{self.cables[name].address}"
        return self.lab.write(
            f"{name}.json", json.dumps({"address": address, "token": token.token, "certificate": token.certificate})
        )

    def user(self, name, role="OPERATOR"):
        """A machine whose commands go to the server."""
        machine = Machine(self.lab, name)
        machine.env["FLYBALL_SERVER"] = str(self.credentials(name, role))
        return machine

    def connect(self, name, rig_file, machine=None):
        """Starts the gateway of the rig with this name, by default on a machine of its own."""
        token = f"gateway-{len(self.cables)}"
        credentials = self.credentials(token, "GATEWAY", name)
        self.cables[name] = self.cables.pop(token)
        gateway = (machine or Machine(self.lab, token)).start("flyball-gateway", rig_file, "--server", credentials)
        eventually(lambda: any(rig.name == name and rig.state for rig in self.api("Rigs.List").rigs))
        return gateway

    def record(self, rig):
        return self.api("Runs.Start", rig=rig, spec={"until_stopped": True, "recording": {}}).meta.id

    def close(self):
        for cable in self.cables.values():
            cable.cut()
