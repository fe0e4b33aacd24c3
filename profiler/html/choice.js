// Choosing among the results: the verdict, accuracy against latency, and latency against rate.

const budget = report.recommendation?.budget ?? {};
const namedResult = results[report.recommendation?.best ?? report.recommendation?.nearest_miss] ?? results[0];
const tailName = `p${words.budgeted.percentile}`;
/** As a budget counts it. What an overloaded queue reaches says only how long the run was. */
const tailMs = ({ index, load }) => (load?.overloaded ? null : words.budgeted.ms[index]);

function verdictCard() {
  if (!words.verdict) return null;
  const { heading, notes, listings } = words.verdict;
  const { best, proven } = report.recommendation;
  const tone = best == null ? "bad" : proven ? "good" : "doubt";
  return card("verdict", heading, "", remarks([
    ...notes.map(([tag, text], i) => ({ tag, text, tone: i === 0 ? tone : "" })),
    ...listings.map(([tag, text]) => ({ tag, tone: "soft", text: html("code", {}, text) }))]));
}

function choicesCard() {
  if (!words.verdict?.choices) return null;
  return card("budget", `Most throughput${words.verdict.within}, by model`, "", remarks(report.recommendation.choices.map((choice) => {
    const result = results[choice.result];
    const [tag, tone] = !result ? ["None fits", "bad"] : choice.proven ? ["Proven", "good"] : ["Unproven", "doubt"];
    return { tag, tone, text: result ? nameOf(result) : choice.model, detail: choice.reason };
  })));
}

/** Whether its highest rate was sought for this report's budget. */
const hasThisBudget = (load) => load?.budget_ms === budget.latency_ms && load?.percentile === budget.percentile;

const loadColumns = () => [
  numberColumn(`${tailName} ms`, tailMs),
  numberColumn("wait ms", ({ load }) => (load?.overloaded ? null : load?.queue_ms.mean)),
  numberColumn("run ms", (result) => (result.load?.service_ms ?? result.latency_ms)?.mean),
  numberColumn("served/s", ({ load }) => load?.achieved_rate),
  numberColumn("max rate", ({ load }) => (hasThisBudget(load) ? load.max_rate : null)),
  numberColumn("predicted", ({ load }) => (hasThisBudget(load) ? load.predicted_max_rate : null))];

/** Those that no other beats in both accuracy and latency, the quickest first. */
function paretoFront(dots) {
  const front = [];
  for (const dot of [...dots].sort((a, b) => a.ms - b.ms || b.score - a.score)) {
    if (!(front.at(-1)?.score >= dot.score)) front.push(dot);
  }
  return front;
}

/** Names as many dots as it can without one name covering another. */
function dotLabels(dots, x, y, [left, right]) {
  const taken = [];
  return dots.map((dot) => {
    const text = shortened(nameAmong(dot.result), 34);
    const width = 6.2 * text.length;
    const from = Math.max(left, Math.min(x(dot.ms) - width / 2, right - width));
    const top = y(dot.score) - 10;
    if (taken.some((box) => Math.abs(box.top - top) < 13 && box.from < from + width && from < box.to)) return null;
    taken.push({ from, to: from + width, top });
    return label(text, from, top);
  });
}
const nameAmong = (result) => describe(result, telling.filter(({ heading }) => ["model", "precision", "input"].includes(heading)));

function paretoCard(choose) {
  const field = ["top1_percent", "agreement_percent"].find((name) => results.some(({ accuracy }) => accuracy?.[name] != null));
  const scored = results.filter(({ accuracy, load }) => accuracy?.[field] != null && load?.rate === namedResult.load?.rate);
  const dots = scored.map((result) => ({ result, ms: tailMs(result), score: result.accuracy[field] }));
  const steady = dots.filter(({ ms }) => ms > 0);
  if (dots.length < 2 || steady.length === 0) return null;
  const times = present([steady.map(({ ms }) => ms), budget.latency_ms > 0 && budget.latency_ms]);
  const overloaded = dots.filter(({ result }) => result.load?.overloaded).map((dot) => ({ ...dot, ms: 2 * most(times) }));
  const across = logAxis(`${tailName} latency (ms)`, [...times, ...overloaded.map(({ ms }) => ms)]);
  const finite = { ...across, ticks: (room) => across.ticks(room).filter((tick) => !overloaded.length || tick < 1.3 * most(times)) };
  const scores = dots.map(({ score }) => score);
  const margin = Math.max(0.5, (most(scores) - least(scores)) / 8);
  const title = field === "top1_percent" ? "top-1" : "agreement with fp32";
  const up = linearAxis(`${title} (%)`, [Math.max(0, least(scores) - margin), most(scores) + margin], { zero: false, snug: true });
  const front = paretoFront(steady);
  const mark = (x, y) => ({ result, ms, score }) => svg("circle", {
    class: join(["mark", result.load?.overloaded && "hollow", front.some((dot) => dot.result === result) && "front"], " "),
    style: modelColor(result), cx: x(ms), cy: y(score), r: result.index === report.recommendation?.best ? 7 : 4.5,
    onclick: () => choose(result.index), tip: () => [nameOf(result), [title, percent(score)],
      [tailName, time(tailMs(result))], ["verdict", words.verdict?.standings[result.index]]] });
  return card("pareto", "Accuracy against latency",
    join([namedResult.load ? `at ${describe(namedResult, [setting("rate")])}, with queueing` : "without queueing", "the line is the Pareto front"]),
    plot(finite, up, (x, y) => [
      budget.latency_ms > 0 && [
        svg("line", { class: "rule dashed", x1: x(budget.latency_ms), x2: x(budget.latency_ms), y1: y(up.low), y2: y(up.high) }),
        label("budget", x(budget.latency_ms) + 4, y(up.low) - 6)],
      overloaded.length > 0 && svg("text", { x: x(across.high), y: y(up.low) + 17, "text-anchor": "end" }, "overloaded"),
      svg("path", { class: "rule", d: path(front.flatMap((dot, i) =>
        present([i > 0 && front[i - 1], dot]).map(({ score }) => [x(dot.ms), y(score)]))) }),
      [...steady, ...overloaded].map(mark(x, y)),
      dotLabels([...steady.filter(({ result }) => result === namedResult), ...front.filter(({ result }) => result !== namedResult), ...overloaded],
        x, y, [x(across.low), x(across.high)])], 300),
    legend(distinct(scored.map(({ model }) => model)).map((model) => ({ name: model, style: modelColor({ model }) }))));
}

function rateCard(choose) {
  const series = seriesOver(setting("rate"), results.filter(({ load }) => load?.rate > 0));
  const drawable = ({ rate, latency_ms: ms }) => rate > 0 && ms > 0;
  for (const item of series) {
    const [first] = item.members;
    const same = first.load.percentile === words.budgeted.percentile;
    item.curve = same ? first.load.predicted.filter(drawable) : [];
    item.runs = [...item.members.map((result) => ({ rate: result.load.rate, latency_ms: tailMs(result), result })),
      ...(same ? first.load.trials : []).map((trial) => ({ ...trial, result: first }))].filter(drawable);
  }
  const points = series.flatMap(({ curve, runs }) => [...curve, ...runs]);
  if (points.length === 0) return null;
  const across = logAxis("requests/s", [...points, ...results.map(({ load }) => load ?? points[0])].map(({ rate }) => rate));
  const up = logAxis(`${tailName} latency (ms)`, present([points.map((point) => point.latency_ms), budget.latency_ms > 0 && budget.latency_ms]));
  const at = (x, y) => ({ rate, latency_ms: ms }) => [x(rate), y(ms)];
  return card("rate", "Latency against rate", "dots are runs · lines are simulated from the measured service times",
    plot(across, up, (x, y) => [
      budget.latency_ms > 0 && [
        svg("line", { class: "rule dashed", x1: x(across.low), x2: x(across.high), y1: y(budget.latency_ms), y2: y(budget.latency_ms) }),
        label("budget", x(across.low) + 4, y(budget.latency_ms) - 5)],
      series.map(({ name, curve, runs, style, dash }) => svg("g", { style },
        curve.length > 0 && svg("path", { class: "curve thin", "stroke-dasharray": dash || null, d: path(curve.map(at(x, y))) }),
        runs.map(({ rate, latency_ms: ms, result }) => svg("circle", { class: "mark", r: series.length > 12 ? 3 : 4.5,
          cx: x(rate), cy: y(ms), onclick: () => choose(result.index),
          tip: () => [name, ["requests/s", number(rate)], [tailName, time(ms)]] }))))], 300),
    seriesLegend(series));
}
