// The model's graph: a row for each step or folded layer, in the order that they run.

/** A layer is a run of consecutive steps, so that folding it never makes a cycle. */
function stepTree(ops) {
  const root = { children: [], ops: [], depth: -1, open: true };
  for (const op of ops) {
    let parent = root;
    for (const name of op.layer ? op.layer.split(".") : []) {
      if (parent.children.at(-1)?.part !== name) {
        parent.children.push({ part: name, name: join([parent.name, name], "."), children: [], ops: [], depth: parent.depth + 1 });
      }
      parent = parent.children.at(-1);
      parent.ops.push(op);
    }
    parent.children.push({ name: op.name, children: [], ops: [op], depth: parent.depth + 1 });
  }
  // A layer with one child is that child.
  const pruned = (node, depth) => (node.children.length === 1 && node !== root ? pruned(node.children[0], depth)
    : Object.assign(node, { depth, children: node.children.map((child) => pruned(child, depth + 1)) }));
  return pruned(root, -1);
}

const rowsUnder = (node) => node.children.flatMap((child) => (child.open ? [child, ...rowsUnder(child)] : [child]));

function setOpen(node, levels) {
  for (const child of node.children) {
    child.open = levels > 0 && child.children.length > 0;
    setOpen(child, levels - 1);
  }
}

/** For each row, the later rows that read its results. */
function readersOf(rows) {
  const rowOf = new Map(rows.flatMap((row, i) => (row.open ? [] : row.ops.map((op) => [op.step, i]))));
  const readers = rows.map(() => new Set());
  rows.forEach((row, i) => {
    for (const step of row.open ? [] : row.ops.flatMap((op) => op.input_steps)) {
      if (rowOf.get(step) < i) readers[rowOf.get(step)].add(i);
    }
  });
  return readers.map((set) => [...set]);
}

/** Each gives the value of some steps together, or null. */
function heatScales(result) {
  const weights = result.memory_bytes?.weights ?? 0;
  const errors = new Map(result.layer_errors.map((layer) => [layer.name, 100 * layer.own_error]));
  const largest = (value) => (ops) => Math.max(0, most(present(ops.map(value)))) || null;
  return present([
    { name: "time", format: time, of: (ops) => sum(ops, (op) => msPerRun(op, result)) },
    { name: "memory alive, without weights", format: bytes, of: largest((op) => op.live_bytes && op.live_bytes - weights) },
    errors.size > 0 && { name: "int8 error of the layer alone", format: percent, of: largest((op) => errors.get(op.layer)) }]);
}

const GRAPH_ROW = 30;

/** The next row is reached straight down. The other readers of a row share one lane on the left. */
function graphEdges(rows, readers) {
  const busyUntil = [];
  const edges = readers.flatMap((all, from) => {
    let next = from + 1;
    while (rows[next]?.open) ++next;
    const far = all.filter((to) => to !== next);
    const straight = far.length < all.length ? [{ from, to: [next] }] : [];
    if (far.length === 0) return straight;
    const free = busyUntil.findIndex((row) => row < from);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = far.at(-1);
    return [...straight, { from, to: far, lane }];
  });
  return { edges, lanes: busyUntil.length };
}

function drawGraph(result, rows, heat, toggle, width) {
  const { edges, lanes } = graphEdges(rows, readersOf(rows));
  const gap = Math.min(9, width / 4 / Math.max(1, lanes));
  const left = 8 + gap * lanes;
  const right = Math.min(width - 2, left + 720);
  const middle = (row) => (row + 0.5) * GRAPH_ROW;
  const line = ({ from, to, lane }) => {
    if (lane == null) return `M${left + 12},${middle(from) + 10}V${middle(to[0]) - 10}m-3,-4l3,4l3,-4`;
    const x = left - 6 - gap * (lane + 0.5);
    return `M${left},${middle(from) + 4}H${x}V${middle(to.at(-1)) - 4}` +
      to.map((row) => `M${x},${middle(row) - 4}H${left}m-4,-3l4,3l-4,3`).join("");
  };
  const values = rows.map((row) => (row.open ? null : heat.of(row.ops)));
  const hottest = most([1e-12, ...present(values)]);
  const shape = (row, i) => {
    const folds = row.children.length > 0;
    const indent = left + 24 + 12 * Math.min(row.depth, 8);
    const steps = folds && counted(row.ops.length, "step");
    const name = folds ? `${row.open ? "▾" : "▸"} ${row.name}` : join([row.name, ...row.ops[0].absorbed], " + ");
    return svg("g", { "data-row": i, ...(folds && { role: "button", tabindex: 0, "aria-expanded": Boolean(row.open),
      onclick: () => toggle(row, i), onkeydown: ({ key }) => key === "Enter" && toggle(row, i) }),
    tip: () => (folds ? [row.name, ["holds", steps], [heat.name, heat.format(heat.of(row.ops))]] : opTip(row.ops[0], result)) },
    svg("rect", { class: row.open ? "open" : "node", style: `--heat: ${Math.round((70 * (values[i] ?? 0)) / hottest)}%`,
      x: left, y: middle(i) - 10, width: right - left, height: 20, rx: 4 }),
    svg("text", { class: row.open ? null : "inside", x: indent, y: middle(i) + 4 },
      shortened(join([name, !row.open && steps]), Math.max(8, Math.floor((right - indent - 70) / 6.3)))),
    svg("text", { class: "inside", x: right - 6, y: middle(i) + 4, "text-anchor": "end" }, heat.format(values[i])));
  };
  return { height: rows.length * GRAPH_ROW, shapes: [rows.map(shape), edges.map((edge) => svg("path", { class: "edge", d: line(edge) }))] };
}

function graphCard(result) {
  const ops = result.ops.filter((op) => op.step != null);
  if (ops.length < 2) return null;
  const root = stepTree(ops);
  const scales = heatScales(result);
  const heat = html("select", { "aria-label": "Colour by", onchange: () => box.redraw() },
    scales.map(({ name }) => html("option", {}, name)));
  const toggle = (row, index) => {
    row.open = !row.open;
    box.redraw();
    box.querySelector(`[data-row="${index}"]`).focus({ preventScroll: true });
  };
  const box = chart("The model's graph", (width) => drawGraph(result, rowsUnder(root), scales[heat.selectedIndex], toggle, width), "group");
  // As far open as fits a screen or two.
  let levels = 8;
  do setOpen(root, levels); while (levels-- > 0 && rowsUnder(root).length > 40);
  const button = (text, depth) => html("button", { onclick() {
    setOpen(root, depth);
    box.redraw();
  } }, text);
  return card("graph", "Graph", join(["steps in the order that they run", "choose a layer to fold or unfold it", omittedOps(result)]),
    html("div", { class: "filter" }, html("label", {}, "Colour by ", heat), button("Fold all", 0), button("Unfold all", Infinity)),
    html("div", { class: "scroll" }, box));
}
