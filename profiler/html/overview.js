// What concerns the whole report: the summary, warnings, top findings, and how results scale.

function summaryCard(choose) {
  const ranked = report.sources.length > 0;
  const shown = words.settings.filter((item) => telling.includes(item) || item.heading === "batch");
  const shared = describe(results[0], words.settings.filter((item) => !shown.includes(item)));
  const settingColumn = ({ heading, numeric, values }) => (numeric
    ? numberColumn(heading, ({ index }) => (values[index] ? Number(values[index]) : null), count)
    : textColumn(heading, ({ index }) => values[index]));
  const scoreColumn = (heading, field, format = percent) => results.some(({ accuracy }) => accuracy?.[field] != null) &&
    numberColumn(heading, ({ accuracy }) => accuracy?.[field], format);
  const columns = present([
    ranked && numberColumn("rank", ({ index }) => words.ranks[index], count),
    shown.map(settingColumn),
    results.length > 1 && words.verdict && textColumn("verdict", ({ index }) => words.verdict.standings[index]),
    results.some(({ load }) => load) ? loadColumns() : [
      numberColumn("p50 ms", (result) => result.latency_ms?.p50),
      (results.length > 1 ? barColumn : numberColumn)(sampleUnit, (result) => result.samples_per_second),
      numberColumn("p99 ms", (result) => result.latency_ms?.p99),
      numberColumn("runs", (result) => result.latency_ms?.samples, count),
      numberColumn("GFLOP/s", (result) => result.achieved_gflops)],
    numberColumn("peak memory", (result) => result.memory_bytes?.peak, bytes),
    scoreColumn("top-1", "top1_percent"), scoreColumn("top-5", "top5_percent"), scoreColumn("agreement", "agreement_percent"),
    scoreColumn("cosine", "cosine", orEmpty((value) => value.toFixed(4))), scoreColumn("scored", "samples", count),
    words.busy !== "" && numberColumn("other work", ({ index }) => words.contended[index], percent),
    textColumn("bottleneck", ({ bottlenecks }) => bottlenecks[0] && bottleneckName(bottlenecks[0]))]);
  const attributes = ({ index }) => ({ tabindex: 0, "data-result": index,
    onclick: () => choose(index), onkeydown: ({ key }) => key === "Enter" && choose(index) });
  const several = results.length > 1;
  return card("summary", "Summary", join([shared, several && "choose a row for its details below"]),
    table(columns, results, { attributes: several ? attributes : undefined,
      keywords: nameOf, noun: results.length > 12 ? "result" : undefined }));
}

const busyCard = () => words.busy !== "" &&
  card("busy", "A busy machine", "", remarks([{ tag: "Warning", tone: "doubt", text: words.busy }]));

/** Says which results something holds for, unless that is all of them. */
function subjects(some) {
  if (some.length >= results.length) return "";
  return join([...some.slice(0, 2).map(nameOf), some.length > 2 && `and ${some.length - 2} more`], "; ");
}

function warningsCard() {
  const failure = (tag, tone) => ({ model, device, batch_size: batch, precision, error }) =>
    ({ tag, tone, text: error, detail: join([model, device, batch && `batch ${batch}`, precision], ", ") });
  const isSaid = ({ text }) => words.busy !== "" && text.startsWith("Other work took");
  const warnings = groupBy(results.flatMap((result) => result.warnings.map((text) => ({ text, result })))
    .filter((warning) => !isSaid(warning)), ({ text }) => text);
  // Nearly every short run has too few samples for some percentile, which must not hide the rest.
  const isRoutine = ([text]) => text.startsWith("Too few samples");
  const items = [...report.failures.map(failure("Failed", "bad")),
    ...[...warnings].sort((a, b) => isRoutine(a) - isRoutine(b)).map(([text, same]) =>
      ({ tag: "Warning", tone: "doubt", text, detail: subjects(same.map(({ result }) => result)) })),
    ...report.skipped.map(failure("Skipped", "soft"))];
  return items.length > 0 && card("warnings", "Warnings", "", remarks(items, 3));
}

const bottleneckName = ({ kind }) =>
  (kind === "io" ? "I/O" : kind === "below_roofs" ? "neither compute nor memory" : kind.replaceAll("_", " "));

/** `weight` is about the percentage at stake. */
function findingsOf(result) {
  return [
    ...result.bottlenecks.map((item) => ({ tag: "Bottleneck", key: item.kind, weight: item.percent,
      text: item.kind === "none" ? "None" : `${percent(item.percent)} of the time is bound by ${bottleneckName(item)}, ${item.when}`,
      detail: item.evidence })),
    ...result.findings.map((item) => ({ tag: "Finding", tone: "doubt", key: item.kind, weight: 20,
      text: item.message })),
    ...result.suggestions.map((item) => ({ tag: "Suggestion", tone: "good", key: item.category,
      weight: item.gain_percent ?? 0, detail: `${item.evidence} (${item.basis}; ${item.effort} effort)`,
      text: `${item.action}: ${join([item.gain_ms && `${time(item.gain_ms)} less per sample`,
        item.gain_percent && `or ${Math.round(item.gain_percent)}%`, item.gain_bytes && `${bytes(item.gain_bytes)} less memory`], ", ")}` }))];
}

/** Of each sort of finding, the weightiest stands for the rest. */
function topFindingsCard() {
  const all = results.flatMap((result) => findingsOf(result).map((item) => ({ ...item, result })));
  const items = [...groupBy(all, ({ tag, key }) => tag + key).values()].map((same) => {
    const top = same.reduce((a, b) => (b.weight > a.weight ? b : a));
    const others = distinct(same.map(({ result }) => result)).length - 1;
    return { ...top, detail: join([nameOf(top.result), others > 0 && `similar in ${others} more`]) };
  }).sort((a, b) => b.weight - a.weight);
  const shown = results.length > 1 ? items : all;
  return shown.length > 0 && card("findings", "Top findings", "", remarks(shown, 3));
}

/** Colours tell models apart, and dashes their other settings. With one model, colours do that. */
function seriesOver(lever, some) {
  const model = setting("model");
  const others = words.settings.filter((item) => item !== lever && item !== model && varies(item, some));
  const variants = distinct(some.map((result) => describe(result, others)));
  const dashes = ["", "6 4", "2 3", "10 3 2 3"];
  const at = (result) => Number(lever.values[result.index]);
  return [...groupBy(some, (result) => describe(result, [model, ...others]))].map(([name, members]) => {
    const variant = variants.indexOf(describe(members[0], others));
    return { name, at, members: members.sort((a, b) => at(a) - at(b)),
      style: models.length > 1 ? modelColor(members[0]) : color(variant),
      dash: dashes[(models.length > 1 ? variant : Math.floor(variant / 8)) % dashes.length] };
  });
}

/** Of many series it names only the models, and the tooltips tell the rest. */
function seriesLegend(series) {
  if (series.length <= 12 || models.length === 1) return legend(series);
  const first = [...groupBy(series, ({ members }) => members[0].model).values()].map(([item]) => item);
  return legend(first.map(({ members, style }) => ({ name: members[0].model, style })));
}

function scalingPlot(series, across, title, value, choose) {
  const values = series.flatMap(({ members }) => members.map(value));
  const up = most(values) > 12 * least(values) ? logAxis(title, values) : linearAxis(title, values);
  const tip = (result) => () => [nameOf(result), ["p50", time(result.latency_ms.p50)],
    ["p99", time(result.latency_ms.p99)], [sampleUnit, number(result.samples_per_second)]];
  return [plot(across, up, (x, y) => series.map(({ members, at, style, dash }) => svg("g", { style },
    svg("path", { class: "curve", "stroke-dasharray": dash || null,
      d: path(members.map((result) => [x(at(result)), y(value(result))])) }),
    members.map((result) => svg("circle", { class: "mark", r: 4.5, cx: x(at(result)),
      cy: y(value(result)), tip: tip(result), onclick: () => choose(result.index) }))))), seriesLegend(series)];
}

/** Against batch size; if that is fixed, against the threads or callers. */
function scalingCards(choose) {
  // A configuration's results at several rates share their back-to-back runs.
  const rateless = words.settings.filter(({ heading }) => heading !== "rate");
  const isRepeat = (result) => result.load && results[result.index - 1]?.load &&
    describe(result, rateless) === describe(results[result.index - 1], rateless);
  const timed = results.filter((result) => result.latency_ms?.p50 > 0 && result.samples_per_second > 0 && !isRepeat(result));
  return [...groupBy(timed, ({ device }) => device)].map(([device, some]) => {
    const lever = ["batch", "threads", "callers"].map(setting).find((item) => varies(item, some));
    if (!lever) return null;
    const name = lever.heading === "batch" ? "batch size" : lever.heading;
    const series = seriesOver(lever, some);
    const stops = distinct(some.map(series[0].at)).sort((a, b) => a - b);
    if (!(stops[0] > 0)) return null;
    const across = logAxis(name, stops, stops);
    return pair(
      card("latency", `Latency by ${name}`, `${device} · lower is better`,
        scalingPlot(series, across, "p50 latency (ms)", (result) => result.latency_ms.p50, choose)),
      card("throughput", `Throughput by ${name}`, `${device} · higher is better`,
        scalingPlot(series, across, sampleUnit, (result) => result.samples_per_second, choose)));
  });
}
