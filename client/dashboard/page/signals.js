// The signals of runs and datasets as plots.
import { call } from "./api.js";
import { Chart, REFERENCE, colour } from "./chart.js";
import { button, fill, h, tell } from "./dom.js";
import { duration, nameOf, number } from "./format.js";

export const view = (source, range, points) =>
  call("History/View", { range: { source, from_s: range?.[0], to_s: range?.[1] }, points });

function medianStep(times) {
  const steps = Float64Array.from(times.slice(1), (time, k) => time - times[k]).sort();
  return steps[steps.length >> 1];
}

// One column of an envelope, with a break at each gap. A slow sensor's waits are not gaps.
function trace({ low, high }, group, index, every = 0) {
  if (!low?.[group][index]) return null;
  const result = { x: [], low: [], high: [] };
  const add = (x, least, most) => {
    result.x.push(x);
    result.low.push(least);
    result.high.push(most);
  };
  const gap = 4 * medianStep(low.time);
  low.time.forEach((time, k) => {
    if (!Number.isFinite(low[group][index].values[k]) && time - result.x.at(-1) < 1.5 * every) return;
    if (time - low.time[k - 1] > gap) add((high.time[k - 1] + time) / 2, null, null);
    add(time, low[group][index].values[k], high[group][index].values[k]);
  });
  return result;
}

// Outputs, then inputs, each with its traces in `envelope`.
export function channels(envelope) {
  const { signature, tracks } = envelope;
  const output = (signal, i) => {
    const t = tracks.findIndex((track) => track.output === i);
    return { signal, track: tracks[t], value: trace(envelope, "outputs", i, signal.every_s), reference: trace(envelope, "references", t) };
  };
  const input = (signal, i) =>
    ({ signal, isInput: true, value: trace(envelope, "applied", i), shadow: trace(envelope, "shadow", i) });
  return [...signature.outputs.map(output), ...signature.inputs.map(input)];
}

// `owner` names the run when several are overlaid.
export function traces({ value, reference, shadow, isInput }, owner) {
  const own = owner?.colour ?? colour(isInput ? 1 : 0);
  const name = (what) => (owner ? `${what} of ${owner.name}` : what);
  return [
    value && { ...value, name: owner?.name ?? (isInput ? "applied" : "measured"), colour: own, steps: isInput },
    reference && { ...reference, name: name("reference"), ...REFERENCE },
    shadow && { ...shadow, name: name("shadow"), colour: colour(4), dashed: true, steps: true },
  ].filter(Boolean);
}

// What kind of signal it is, in a few words; nothing for a plain one.
export function traitsOf({ levels, min_hold_s, ideal, ideal_weight, disturbance, wraps, every_s }) {
  return [
    levels?.length && `levels ${levels.map((level) => number(level)).join("/")}`,
    min_hold_s && `held for ${duration(min_hold_s)}`,
    ideal_weight && `ideally ${number(ideal)}`,
    disturbance && "disturbance",
    wraps && `wraps at ${number(wraps)}`,
    every_s && `read every ${duration(every_s)}`,
  ].filter(Boolean).join(", ");
}

export function signalChart(signal, channel, options) {
  const { name, unit, min, max } = channel.signal;
  const kind = traitsOf(channel.signal);
  return new Chart(signal, { title: name, unit: kind ? `${unit} (${kind})` : unit, isTime: true, limits: [min, max], ...options });
}

// Overlays the sources, a plot for each signal. Zooming one fetches that range for all, in detail.
export class Explorer {
  #charts = new Map();
  #plots = h(".plots");
  #reset = button("Show all", () => this.#load(null), "small");
  #marks = [];
  #range = null;
  #loads = 0;

  constructor(signal, metas) {
    Object.assign(this, { signal, metas });
    const hint = h("span.dim", "Drag across a plot to zoom.");
    this.element = h("section.panel", h(".panel-head", h("h2", "Signals"), hint, this.#reset), this.#plots);
  }

  // `marks` are times to draw a line at.
  refresh(marks = []) {
    this.#marks.splice(0, Infinity, ...marks);
    return this.#load(this.#range);
  }

  async #load(range) {
    const load = ++this.#loads;
    this.#range = range;
    this.#reset.hidden = !range;
    const envelopes = await Promise.all(this.metas.map(({ id }) => view(id, range, 1500)));
    if (load !== this.#loads || this.signal.aborted) return;
    const overlays = new Map();
    envelopes.forEach((envelope, i) => {
      const owner = this.metas.length > 1 ? { name: nameOf(this.metas[i]), colour: colour(i) } : undefined;
      for (const channel of channels(envelope)) {
        const chart = this.#chart(channel);
        const shown = overlays.get(chart) ?? [];
        const isRepeat = (one) => one.dashed && shown.some((other) => String(other.low) === String(one.low));
        overlays.set(chart, [...shown, ...traces(channel, owner).filter((one) => !isRepeat(one))]);
      }
    });
    if (this.#plots.childElementCount !== this.#charts.size) {
      fill(this.#plots, [...this.#charts.values()].map((chart) => chart.element));
    }
    for (const [chart, shown] of overlays) chart.show(shown, range);
  }

  #chart(channel) {
    const key = `${channel.signal.name}\n${channel.signal.unit}`;
    const onZoom = (range) => this.#load(range).catch((error) => tell(error.message, true));
    if (!this.#charts.has(key)) this.#charts.set(key, signalChart(this.signal, channel, { onZoom, marks: this.#marks }));
    return this.#charts.get(key);
  }
}
