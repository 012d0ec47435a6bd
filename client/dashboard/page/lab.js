// What every page shares: who the user is, and the rigs as they are now.
import { call, poll } from "./api.js";

const PATIENCE_MS = 3000;
const changes = new EventTarget();

export const lab = { user: null, rigs: [], outage: "" };

export const mayOperate = () => ["OPERATOR", "ADMIN"].includes(lab.user?.role);
export const findRig = (name) => lab.rigs.find((rig) => rig.name === name);

function announce(outage) {
  lab.outage = outage;
  changes.dispatchEvent(new Event("change"));
}

export async function refreshLab() {
  const late = setTimeout(announce, PATIENCE_MS, "The server does not answer.");
  let outage = "";
  try {
    lab.user ??= await call("Admin/WhoAmI");
    lab.rigs = (await call("Rigs/List")).rigs;
  } catch (error) {
    outage = error.message;
  }
  clearTimeout(late);
  announce(outage);
}

export async function followLab(signal) {
  await refreshLab();
  poll(signal, 500, refreshLab);
}

// Calls `listener` now and after every refresh.
export function onLab(signal, listener) {
  changes.addEventListener("change", listener, { signal });
  listener();
}
