// One result's memory, and its other timelines.

/** A timeline as a series for `levels`. The last value holds for as long as the others do on average. */
function timelineSeries(name, timeline, format) {
  const times = timeline?.time_ms ?? [];
  if (times.length === 0) return null;
  const end = times.at(-1) + (times.at(-1) - times[0]) / times.length;
  return { name, spans: times.map((from, i) => ({ from, to: times[i + 1] ?? end,
    value: timeline.values[i] ?? 0, tip: () => [`at ${time(from)}`, [name, format(timeline.values[i])]] })) };
}

function sessionMemoryCard({ timelines }) {
  const series = present([timelineSeries("alive", timelines.live_bytes, bytes),
    timelineSeries("reserved", timelines.reserved_bytes, bytes)]);
  return series.length > 0 && card("memory", "Memory timeline", "all that was alive while the profiler recorded",
    levels(series, { across: "time", up: "memory", units: BYTES, peak: bytes }));
}

/** The weights stay the same through a run, and would flatten the rest. */
function runMemoryCard(result) {
  const steps = result.ops.filter((op) => op.live_bytes != null);
  if (steps.length < 2 || result.ops.some((op) => op.calls !== result.traced?.runs)) return null;
  const weights = result.memory_bytes?.weights ?? 0;
  const base = least(steps.map((op) => op.live_bytes)) >= weights ? weights : 0;
  let [clock, level] = [0, steps[0].live_bytes];
  // An op that makes no block of its own has no figure, but cannot be above the one before it.
  const spans = result.ops.map((op) => {
    const value = (level = op.live_bytes ?? level) - base;
    return { from: clock, to: (clock += op.time_ms.mean), value, tip: () => [op.name,
      [op.live_bytes == null ? "alive, at most" : "alive", bytes(value)], ["output", shape(op.output_shape)]] };
  });
  return card("run-memory", "Memory through one run",
    base > 0 ? `activations and scratch, on top of ${bytes(base)} of weights` : "alive during each op",
    levels([{ spans }], { across: "time in ops", up: "memory", units: BYTES, peak: bytes }));
}

/** Weights go last, since they are many and are alive at any peak. */
function blocksCard(id, title, remark, blocks = []) {
  const groups = [...blocks].sort((a, b) => (a.use === "weights") - (b.use === "weights"));
  return groups.length > 0 && card(id, title, remark, table([
    textColumn("made by", (group) => group.origin), barColumn("size", (group) => group.bytes, bytes),
    textColumn("use", (group) => group.use), textColumn("shape", (group) => shape(group.shape)),
    numberColumn("blocks", (group) => group.blocks, count), textColumn("line", place),
  ], groups, { attributes: (group) => ({ tip: () => [group.origin, ["bytes", count(group.bytes)]] }) }));
}

const memorySplit = (memory) => join(["weights", "activations", "scratch", "application"].map(
  (use) => memory?.[use] > 0 && `${use} ${bytes(memory[use])}`), " + ");

function utilisationCards({ timelines }) {
  return [["CPU", timelines.cpu_percent, "100% is one core"], ["GPU", timelines.gpu_percent, "as its driver reports it"]]
    .map(([name, timeline, remark]) => timeline?.values.length > 2 && card(`${name.toLowerCase()}-use`,
      `${name} use`, remark, levels([timelineSeries(name, timeline, percent)],
        { across: "time", up: "use", units: [["%", 1]] })));
}
