// A comparison's page: the blocks of its text, a card for each heading, and a chart of the changes.

function blockTable({ columns, rows }) {
  return table(columns.map(({ heading, numeric }, i) => ({ heading, numeric, tone: (row) => row.tone,
    // A cell is its own text, which sorts by the number that it starts with.
    value: ({ cells }) => (cells[i] === "" ? null : numeric ? { valueOf: () => parseFloat(cells[i].replaceAll(",", "")), text: cells[i] } : cells[i]),
    format: (value) => value?.text ?? value ?? "" })), rows);
}

/** A row for each configuration, with its 95% interval. */
function changesCard() {
  const changes = data.changes.filter((change) => change.percent != null);
  if (changes.length === 0) return null;
  const ends = present([-5, 5, changes.map(({ percent: change, low, high }) => [change, low, high])]);
  const across = linearAxis("change in median latency (%)", ends, { zero: false });
  const signed = orEmpty((value) => `${value > 0 ? "+" : ""}${percent(value)}`);
  const row = 36;
  return card("changes", "Changes", "left is faster · bars are 95% intervals", chart(across.title, (width) => {
    const x = scale(across, 20, width - 20);
    const bottom = changes.length * row + 6;
    return { height: bottom + 40, shapes: [
      spacedTicks(across, x, width - 40).map((tick) => [
        svg("line", { class: tick === 0 ? "rule" : "grid", x1: x(tick), x2: x(tick), y1: 0, y2: bottom }),
        svg("text", { x: x(tick), y: bottom + 17, "text-anchor": "middle" }, tickText(tick))]),
      svg("text", { class: "title", x: width / 2, y: bottom + 36, "text-anchor": "middle" }, across.title),
      changes.map(({ name, verdict, tone, percent: change, low, high }, i) => svg("g", { class: tone || "soft",
        tip: () => [name, [verdict, signed(change)], ["95% interval", join([signed(low), signed(high)], " to ")]] },
      label(shortened(name, Math.floor(width / 6.5)), 0, i * row + 13),
      low != null && high != null && svg("path", { class: "curve", d: path([[x(low), i * row + 25], [x(high), i * row + 25]]) }),
      svg("circle", { class: "mark", cx: x(change), cy: i * row + 25, r: 4.5 })))] };
  }));
}

const sections = [];
for (const block of data.blocks) {
  if (block.kind === "heading") sections.push({ ...block, parts: [] });
  else sections.at(-1).parts.push(block.kind === "table" ? blockTable(block) : remarks([{ tag: block.label, tone: "soft", text: block.text }]));
}
const [outcome, ...others] = sections;
document.title = join([outcome.text, "tenscope"]);
fill(document.querySelector("main"), {}, [
  html("header", {}, html("div", {}, html("p", { class: "brand" }, "tenscope compare"),
    html("h1", { class: outcome.tone }, outcome.text)), themeButton()),
  card("outcome", "Old against new", "", outcome.parts), changesCard(),
  others.map(({ text, parts }) => card("section", text, "", parts))]);
drawCharts();
