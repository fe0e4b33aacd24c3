// A report's results, and the words and figures that several parts show of them.
const { report, words } = data;

const results = report.results.map((result, index) => ({ ...result, index }));
const setting = (heading) => words.settings.find((item) => item.heading === heading);
const varies = (item, among = results) =>
  distinct(among.map((result) => item.values[result.index])).length > 1;
const describe = (result, settings) =>
  join(settings.map((item) => item.phrases[result.index]), ", ");
const telling = words.settings.filter((item) => item.heading === "model" || varies(item));
const nameOf = (result) => describe(result, telling);
const sampleUnit = results.every(({ inputs }) => inputs.length === 1 && inputs[0].shape.length === 4)
  ? "images/s" : "samples/s";

const runsOf = (result) => Math.max(1, result.traced?.runs ?? 1);
const msPerCall = (op, result) => (result.mode === "session" ? null : op.time_ms.p50) ?? op.time_ms.mean;
const msPerRun = (op, result) => (msPerCall(op, result) * op.calls) / runsOf(result);
/** The interquartile range, in percent of the median. */
const spread = ({ time_ms: { p25, p50, p75, min, max } }) => (p50 > 0 && max > min ? (100 * (p75 - p25)) / p50 : null);
const omittedOps = ({ omitted }) => omitted.ops > 0 && `${counted(omitted.ops, "shorter step")} left out`;

/** The seven slowest kinds have colours of their own. */
function kindColor(result, kind) {
  const index = result.kinds.findIndex(({ name }) => name === kind);
  return color(index < 0 ? 7 : Math.min(index, 7));
}

function opTip(op, result) {
  return [op.name,
    ["time per run", `${time(msPerRun(op, result))} (${percent(op.percent)})`],
    ["middle half of calls", op.time_ms.p50 != null && `${time(op.time_ms.p25)} to ${time(op.time_ms.p75)}`],
    ["ONNX node", join([op.node_op, op.node], " ")],
    ["kernel", op.kernel], ["fused with", op.absorbed.join(", ")],
    ["inputs", op.input_shapes.map(shape).join(", ")], ["output", shape(op.output_shape)],
    ["executed GFLOP/s", number(gigaRate(op.executed_flops, msPerCall(op, result)))],
    ["FLOPs per byte", number(op.intensity)], ["of its roof", percent(op.roof_percent)],
    ["bound by", op.bound],
    ["reads from", join(distinct(op.operands.filter(({ use }) => use === "read").map(({ level }) => level)), ", ")],
    ["line", place(op)]];
}

const models = distinct(results.map(({ model }) => model));
const modelColor = ({ model }) => color(models.indexOf(model));
