// Where one result's time goes: the distribution, the roofline and the flame chart.

function distributionCard(result) {
  const samples = result.samples_ms.filter((sample) => sample != null);
  if (!result.latency_ms || samples.length === 0) return null;
  const [unitName, ms] = unitFor(TIMES, result.latency_ms.p50);
  const across = linearAxis(`latency (${unitName})`, samples.map((sample) => sample / ms), { zero: false });
  const counts = Array(Math.min(60, Math.max(20, Math.round(3 * Math.sqrt(samples.length))))).fill(0);
  const width = (across.high - across.low) / counts.length;
  for (const sample of samples) {
    ++counts[Math.max(0, Math.min(counts.length - 1, Math.floor((sample / ms - across.low) / width)))];
  }
  const up = linearAxis("runs", [1.25 * most(counts)]);
  const wholeTicks = { ...up, ticks: (room) => up.ticks(room).filter(Number.isInteger) };
  const bar = (x, y) => (runs, i) => {
    const [from, to] = [across.low + i * width, across.low + (i + 1) * width];
    return runs > 0 && svg("rect", { class: "mark", style: color(0), rx: 1.5, x: x(from) + 0.5,
      y: y(runs), width: Math.max(1, x(to) - x(from) - 1), height: y(0) - y(runs),
      tip: () => [`${time(from * ms)} to ${time(to * ms)}`, ["runs", count(runs)]] });
  };
  const rule = (x, y) => (name, row) => {
    const value = result.latency_ms[name];
    if (value == null) return null;
    const [at, top] = [x(value / ms), y(up.high) - 12 + 14 * row];
    const leftward = at > x(across.high) - 90;
    return [svg("line", { class: "rule dashed", x1: at, x2: at, y1: top, y2: y(0) }),
      label(`${name} ${time(value)}`, at + (leftward ? -5 : 5), top + 9, leftward ? "end" : "start")];
  };
  const { mean, std, min, max } = result.latency_ms;
  return card("distribution", "Latency distribution",
    join([samples.length < result.latency_ms.samples
      ? `${count(samples.length)} of ${counted(result.latency_ms.samples, "run")}` : counted(samples.length, "run"),
    `mean ${time(mean)}`, `std ${time(std)}`, `${time(min)} to ${time(max)}`]),
    plot(across, wholeTicks, (x, y) => [counts.map(bar(x, y)), ["p50", "p99"].map(rule(x, y))], 300));
}

function kindLegend(result, kinds) {
  const named = result.kinds.map(({ name }) => name).filter((name) => kinds.includes(name));
  return [...groupBy(named, (name) => kindColor(result, name))].map(
    ([style, names]) => ({ style, name: names.length > 1 ? "other kinds" : names[0] }));
}

const fasterCaches = (roof) => roof.caches.filter((cache) => cache.bytes_per_second > roof.bytes_per_second);

/** The roof is level at the compute ceiling, and slopes down at the bandwidth of each memory. */
function roofMarks(roof, across, up, x, y) {
  const slope = ({ bytes_per_second: bandwidth }, attributes) => {
    const rate = bandwidth / 1e9;
    const from = Math.max(across.low, up.low / rate);
    const points = [[from, Math.min(from * rate, roof.gflops)],
      [Math.max(from, roof.gflops / rate), roof.gflops], [across.high, roof.gflops]];
    return svg("path", { ...attributes, d: path(points.map(([a, b]) => [x(a), y(b)])) });
  };
  return [fasterCaches(roof).map((cache) => slope(cache, { class: "rule dashed" })),
    slope(roof, { class: "rule", "stroke-width": 2 }),
    label(`${number(roof.gflops)} GFLOP/s`, x(across.high), y(roof.gflops) - 9, "end")];
}

function roofLegend(roof) {
  const caches = fasterCaches(roof).map((cache) => `L${cache.level} ${number(cache.bytes_per_second / 1e9)}`);
  return [{ name: `memory ${number(roof.bytes_per_second / 1e9)} GB/s`, dash: "" },
    caches.length > 0 && { name: `${caches.join(", ")} GB/s`, dash: "4 3" }];
}

function rooflineCard(result) {
  const dots = result.ops.map((op) => ({ op, intensity: op.executed_flops / op.bytes,
    rate: gigaRate(op.executed_flops, msPerCall(op, result)) })).filter(({ op, rate }) => rate && op.bytes > 0);
  if (dots.length === 0) return null;
  const roof = result.ceilings?.gflops > 0 && result.ceilings.bytes_per_second > 0 && result.ceilings;
  const ridge = roof && (roof.gflops * 1e9) / roof.bytes_per_second;
  const across = logAxis("executed FLOPs per byte",
    present([dots.map((dot) => dot.intensity), roof && [ridge / 8, ridge * 2]]));
  const up = logAxis("executed GFLOP/s", present([dots.map((dot) => dot.rate), roof && roof.gflops * 1.2]));
  const largest = most([1e-9, ...dots.map(({ op }) => op.percent)]);
  dots.sort((a, b) => b.op.percent - a.op.percent);
  const absent = result.ops.length - dots.length;
  return card("roofline", "Roofline",
    join(["a dot for each op, sized by its time", !roof && "no ceilings were measured", omittedOps(result),
      absent > 0 && `${count(absent)} with no FLOPs left out`]),
    plot(across, up, (x, y) => [roof && roofMarks(roof, across, up, x, y), dots.map(({ op, intensity, rate }) =>
      svg("circle", { class: "mark crowded", style: kindColor(result, op.kind), cx: x(intensity), cy: y(rate),
        r: 3 + 4 * Math.sqrt(Math.max(0, op.percent) / largest), tip: () => opTip(op, result) }))], 280),
    legend(present([kindLegend(result, dots.map(({ op }) => op.kind)), roof && roofLegend(roof)])));
}

/** A node is {name, path, ms, children, style, tip}, and `parent` below the root. */
function layerTree(result) {
  const root = { name: "all ops", path: "all ops", ms: 0, children: [] };
  const layers = new Map();
  for (const op of result.ops) {
    const ms = msPerRun(op, result);
    let parent = root;
    root.ms += ms;
    for (const name of op.layer ? op.layer.split(".") : []) {
      const path = parent === root ? name : `${parent.path}.${name}`;
      if (!layers.has(path)) {
        layers.set(path, { name, path, ms: 0, children: [], parent });
        parent.children.push(layers.get(path));
      }
      parent = layers.get(path);
      parent.ms += ms;
    }
    parent.children.push({ name: op.kind, ms, children: [], parent,
      style: kindColor(result, op.kind), tip: () => opTip(op, result) });
  }
  return root;
}

function scopeTree(result) {
  const root = { name: "all scopes", path: "all scopes", children: [] };
  const open = [root];
  for (const scope of result.scopes) {
    open.length = Math.max(1, Math.min(open.length, scope.depth + 1));
    const node = { name: scope.name, path: scope.name, ms: scope.total_ms, children: [],
      parent: open.at(-1), style: color(scope.depth) };
    node.parent.children.push(node);
    open.push(node);
  }
  // A scope that was still open has less time than its children.
  const settle = (node) => (node.ms = Math.max(node.ms ?? 0, sum(node.children, settle)));
  settle(root);
  return root;
}

function flameChart(title, root) {
  const row = 24;
  const depthOf = (node) => 1 + most([0, ...node.children.map(depthOf)]);
  const above = (node) => (node.parent ? [...above(node.parent), node.parent] : []);
  let focus = root;
  const frame = (node, left, width, depth) => {
    const room = Math.floor((width - 7) / 6.3);
    // A number alone says little, and one of a series is told from the rest by its end.
    const name = /^\d+$/.test(node.name) ? `${node.parent.name}.${node.name}` : node.name;
    const text = [`${name} · ${time(node.ms)}`, name, node.name].find((item) => item.length <= room) ??
      (room > 4 && (/\d$/.test(name) ? `…${name.slice(1 - room)}` : `${name.slice(0, room - 1)}…`));
    return svg("g", { style: node.style ?? color(7),
      tip: node.tip ?? (() => [node.path, ["time", time(node.ms)], ["share", percent((100 * node.ms) / root.ms)]]),
      onclick() {
        focus = node.children.length > 0 ? node : node.parent;
        box.redraw();
      } },
    svg("rect", { class: "frame", x: left, y: depth * row, width: Math.max(0.5, width - 1), height: row - 2, rx: 2.5 }),
    text && svg("text", { class: "inside", x: left + 5, y: depth * row + 15 }, text));
  };
  const branch = (node, left, width, depth) => {
    if (!(width > 0.2)) return null;
    let next = left;
    return [frame(node, left, width, depth), node.children.map((child) => {
      const part = (width * child.ms) / node.ms;
      next += part;
      return branch(child, next - part, part, depth + 1);
    })];
  };
  const box = chart(title, (width) => ({ height: depthOf(root) * row, shapes: [
    above(focus).map((node, depth) => frame(node, 0, width, depth)),
    branch(focus, 0, width, above(focus).length)] }));
  return box;
}

function flameCards(result) {
  const remark = "as wide as its time · choose a box to zoom in, and the top one to zoom out";
  return [
    result.ops.length > 0 && card("flame", "Layers", join([remark, omittedOps(result)]),
      flameChart("Layers by time", layerTree(result)),
      legend(kindLegend(result, result.ops.map(({ kind }) => kind)))),
    result.scopes.length > 0 &&
      card("scope-flame", "Scopes", remark, flameChart("Scopes by time", scopeTree(result)))];
}
