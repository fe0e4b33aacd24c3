// All that the page shows of one result.

function tile(title, figure, remark) {
  if (!figure) return null;
  const [value, unit] = figure.split(" ");
  return html("div", { class: "card" }, note(title),
    html("p", { class: "figure" }, value, " ", html("small", {}, unit)), note(remark));
}

function tiles(result) {
  const { latency_ms: latency, memory_bytes: memory, load } = result;
  const withUnit = (value, unit) => value > 0 && `${number(value)} ${unit}`;
  return html("div", { class: "tiles", "data-part": "tiles" },
    tile("Median latency", time(latency?.p50), latency?.p50_low != null
      ? `95% interval ${time(latency.p50_low)} to ${time(latency.p50_high)}` : `p99 ${time(latency?.p99)}`),
    !latency && tile("Recorded", time(result.traced?.wall_ms), "no runs were marked"),
    load && (load.overloaded
      ? tile("Overloaded", withUnit(load.achieved_rate, "requests/s"), `of the ${number(load.rate)} that arrive`)
      : tile("p99 under load", time(load.latency_ms.p99), `at ${number(load.rate)} requests/s`)),
    tile("Throughput", withUnit(result.samples_per_second, sampleUnit),
      describe(result, ["batch", "threads", "callers"].map(setting))),
    tile("Compute", withUnit(result.achieved_gflops, "GFLOP/s"), withUnit(result.flops / 1e9, "GFLOP a run")),
    tile("Peak memory", memory?.peak > 0 && bytes(memory.peak),
      memory?.weights > 0 ? `${bytes(memory.weights)} of it weights` : `${bytes(memory?.reserved)} reserved`),
    tile("First run", time(result.first_run_ms), join([result.load_ms != null && `after ${time(result.load_ms)} to load`,
      result.tuning_ms != null && `${time(result.tuning_ms)} to tune`,
      result.transfer_ms != null && `host copies ${time(result.transfer_ms)}`])));
}

function opsCard(result) {
  if (result.ops.length === 0) return null;
  const { traced } = result;
  const steps = new Map(result.ops.map((op, index) => [op, index + 1]));
  const repeated = result.ops.some((op) => op.calls !== runsOf(result));
  return card("ops", "Ops", traced && join([traced.runs > 0 && `from ${counted(traced.runs, "traced run")}`, omittedOps(result),
    `${time(traced.ops_ms)} of ${time(traced.wall_ms)} is in ops`,
    traced.overhead_percent != null && `traced against untraced: ${traced.overhead_percent > 0 ? "+" : ""}${percent(traced.overhead_percent)}`]),
  table(present([
    numberColumn("step", (op) => steps.get(op), count), textColumn("op", (op) => op.name),
    numberColumn("ms", (op) => msPerRun(op, result)), numberColumn("spread", spread, percent),
    barColumn("share", (op) => op.percent, percent),
    repeated && numberColumn("calls", (op) => op.calls / runsOf(result), count),
    numberColumn("GFLOP/s", (op) => gigaRate(op.flops, msPerCall(op, result))),
    numberColumn("GB/s", (op) => gigaRate(op.bytes, msPerCall(op, result))),
    numberColumn("of roof", (op) => op.roof_percent, percent), textColumn("bound", (op) => op.bound),
    textColumn("kernel", (op) => op.kernel), textColumn("output", (op) => shape(op.output_shape)),
    textColumn("ONNX op", (op) => op.node_op), textColumn("node", (op) => op.node),
    textColumn("fused with", (op) => op.absorbed.join(", ")),
  ]), result.ops, { order: "ms", noun: "op", attributes: (op) => ({ tip: () => opTip(op, result) }) }));
}

function tableCard(id, title, rows, columns, options) {
  return rows.length > 0 && card(id, title, "", table(columns, rows, options));
}

const kindsCard = (result) => tableCard("kinds", "Kinds of op", result.kinds, [
  textColumn("kind", (kind) => kind.name), numberColumn("ms", (kind) => kind.total_ms),
  barColumn("share", (kind) => kind.percent, percent),
  numberColumn("calls", (kind) => kind.calls / runsOf(result), count),
  numberColumn("GFLOP/s", (kind) => gigaRate(kind.flops, kind.total_ms))]);

const layerErrorsCard = ({ layer_errors: layers, float_layers: inFloat }) => layers.length + inFloat.length > 0 &&
  card("errors", "Error by layer", inFloat.length > 0 && `In float for their accuracy: ${inFloat.join(", ")}`,
    layers.length > 0 && table([
      textColumn("int8 layer", (layer) => layer.name), numberColumn("error", (layer) => 100 * layer.error, percent),
      barColumn("own error", (layer) => 100 * layer.own_error, percent), numberColumn("ms saved", (layer) => layer.saved_ms),
    ], layers, { order: "own error", noun: "layer" }));

const linesCard = (result) => tableCard("lines", "Source lines", result.lines, [
  textColumn("line", place), numberColumn("ms", (line) => line.total_ms),
  barColumn("share", (line) => line.percent, percent),
  { ...textColumn("source", (line) => line.source), code: true },
], { order: "ms" });

const scopesCard = (result) => tableCard("scopes", "Scopes in figures", result.scopes, [
  textColumn("scope", (scope) => "\u2003".repeat(Math.max(0, Math.min(12, scope.depth))) + scope.name),
  numberColumn("total", (scope) => scope.total_ms, time), numberColumn("self", (scope) => scope.self_ms, time),
  barColumn("of wall", (scope) => scope.percent, percent), numberColumn("calls", (scope) => scope.calls, count),
  numberColumn("mean", (scope) => scope.time_ms.mean, time), numberColumn("max", (scope) => scope.time_ms.max, time),
  textColumn("waits for", (scope) => scope.tag), textColumn("line", place)], { noun: "scope" });

const eventsCard = (result) => tableCard("events", "Events", result.events, [
  textColumn("event", (event) => event.name), numberColumn("count", (event) => event.count, count),
  ...["mean", "min", "max"].map((name) => numberColumn(name, (event) => event.value?.[name]))]);

const predictionCards = (result) => result.predictions.map((classes, image) =>
  tableCard("predictions", result.images[image] ?? `Image ${image + 1}`, classes, [
    textColumn("label", (item) => item.label), numberColumn("class", (item) => item.index, String),
    barColumn("probability", (item) => 100 * item.probability, percent)]));

function resultParts(result) {
  const findings = findingsOf(result);
  const several = results.length > 1;
  return present([
    several && tiles(result),
    pair(distributionCard(result), rooflineCard(result)),
    flameCards(result), graphCard(result),
    pair(runMemoryCard(result), sessionMemoryCard(result)),
    blocksCard("peak", "Alive at the peak", memorySplit(result.memory_bytes), result.memory?.at_peak),
    blocksCard("leaks", "Not freed", "", result.memory?.leaks),
    several && findings.length > 0 && card("analysis", "Analysis", "", remarks(findings, 3)),
    opsCard(result), layerErrorsCard(result), scopesCard(result),
    pair(kindsCard(result), utilisationCards(result)),
    linesCard(result), eventsCard(result),
    pair(predictionCards(result))]);
}
