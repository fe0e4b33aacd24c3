// Axes and marks. Charts are drawn at their real width, so that text keeps its size on a phone.

const tickText = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 6 });

/** An axis is {title, low, high, log, ticks(room)}, where `room` is the most ticks that fit. */
function linearAxis(title, values, { zero = true, snug = false } = {}) {
  let [low, high] = [zero ? 0 : least(values), most(values)];
  if (!(high > low)) [low, high] = zero || !(low > 0) ? [0, 1] : [low * 0.9, low * 1.1];
  const stepFor = (room) => {
    const power = 10 ** Math.floor(Math.log10((high - low) / room));
    return power * [1, 2, 5, 10].find((factor) => power * factor * room >= (high - low) * 0.999);
  };
  if (!snug) {
    const step = stepFor(6);
    [low, high] = [Math.floor(low / step) * step, Math.ceil(high / step) * step];
  }
  return { title, low, high, ticks(room) {
    const step = stepFor(Math.min(room, 8));
    const first = Math.ceil(low / step - 1e-9) || 0;
    const length = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length }, (_, i) => (first + i) * step);
  } };
}

/** `marked` are the values to tick, if not the round ones. */
function logAxis(title, values, marked) {
  const margin = marked ? 1.15 : 1.5;
  const [low, high] = [least(values) / margin, most(values) * margin];
  const round = (factors) => {
    const ticks = [];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; ++power) {
      ticks.push(...factors.map((factor) => factor * 10 ** power));
    }
    return ticks.filter((tick) => tick >= low && tick <= high);
  };
  return { title, low, high, log: true, ticks(room) {
    const factors = [[1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9], [1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3]];
    const all = marked ?? factors.map(round).find((ticks) => ticks.length <= Math.min(room, 8)) ?? round([1]);
    return all.filter((_, i) => i % Math.ceil(all.length / room) === 0);
  } };
}

function scale(axis, from, to) {
  const warp = axis.log ? Math.log : (value) => value;
  const [low, high] = [warp(axis.low), warp(axis.high)];
  return (value) => from + ((warp(value) - low) / (high - low)) * (to - from);
}

let shownCharts = [];
function drawCharts() {
  shownCharts = shownCharts.filter((box) => box.isConnected);
  for (const box of shownCharts) {
    if (box.drawnWidth !== box.clientWidth) box.redraw();
  }
}
addEventListener("resize", drawCharts);

/** `draw(width)` gives {height, shapes}. `drawCharts` calls it once the box is on the page. */
function chart(label, draw, role = "img") {
  const box = html("div");
  box.redraw = () => {
    const width = (box.drawnWidth = box.clientWidth);
    const { height, shapes } = draw(width);
    box.replaceChildren(svg("svg", { width: "100%", height, role, "aria-label": label }, shapes));
  };
  shownCharts.push(box);
  return box;
}

/** Leaves out each tick whose label would touch the one before it. */
function spacedTicks(axis, x, width) {
  let free = -Infinity;
  return axis.ticks(Math.max(2, Math.floor(width / 46))).filter((tick) => {
    const half = 3.5 * tickText(tick).length + 3;
    if (x(tick) - half < free) return false;
    free = x(tick) + half;
    return true;
  });
}

/** `marks(x, y)` draws with the two scales. */
function plot(across, up, marks, height = 260) {
  return chart(`${up.title} against ${across.title}`, (width) => {
    const upTicks = up.ticks(Math.floor((height - 54) / 28));
    const left = 26 + 7 * most([2, ...upTicks.map((tick) => tickText(tick).length)]);
    const [right, top, bottom] = [width - 14, 16, height - 40];
    const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
    const title = (axis, at) => svg("text", { class: "title", "text-anchor": "middle", ...at },
      axis.log ? `${axis.title}, log scale` : axis.title);
    return { height, shapes: [
      upTicks.map((tick) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, tickText(tick))]),
      spacedTicks(across, x, right - left).map((tick) => [
        svg("line", { class: "rule", x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4 }),
        svg("text", { x: x(tick), y: bottom + 17, "text-anchor": "middle" }, tickText(tick))]),
      svg("line", { class: "rule", x1: left, x2: right, y1: bottom, y2: bottom }),
      title(across, { x: (left + right) / 2, y: height - 4 }),
      title(up, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
      marks(x, y)] };
  });
}

const path = (points) => `M${points.map((point) => point.map((at) => at.toFixed(1))).join("L")}`;
const label = (text, x, y, anchor = "start") =>
  svg("text", { class: "strong", x, y, "text-anchor": anchor }, text);

/** Each entry is {name, style}, with `dash` (which may be "") for a line in place of a dot. */
function legend(entries) {
  return html("div", { class: "legend" }, entries.map(({ name, style, dash }) => html("span", {},
    svg("svg", { width: dash == null ? 10 : 24, height: 10, style }, dash == null
      ? svg("circle", { cx: 5, cy: 5, r: 4.5, fill: "currentColor" })
      : svg("path", { class: "curve", d: "M0,5H24", "stroke-dasharray": dash || null })), name)));
}

/**
 * Levels that hold over spans of time. Each series is {name, spans: [{from, to, value, tip}]}, and
 * the first is filled. `units` are those that its values may be shown in.
 */
function levels(series, { across, up, units, peak }) {
  const spans = series.flatMap((item) => item.spans);
  const [timeName, ms] = unitFor(TIMES, most(spans.map(({ to }) => to)));
  const [unitName, unit] = unitFor(units, most(spans.map(({ value }) => value)));
  const ends = spans.flatMap(({ from, to }) => [from / ms, to / ms]);
  const upAxis = linearAxis(`${up} (${unitName})`, spans.map(({ value }) => (1.04 * value) / unit));
  const acrossAxis = linearAxis(`${across} (${timeName})`, ends, { zero: false, snug: true });
  return [plot(acrossAxis, upAxis, (x, y) => {
    const outline = (some) => some.flatMap(({ from, to, value }) =>
      [[x(from / ms), y(value / unit)], [x(to / ms), y(value / unit)]]);
    const first = series[0].spans;
    const filled = outline(first);
    const highest = first.reduce((a, b) => (b.value > a.value ? b : a));
    const [peakX, peakY] = [x((highest.from + highest.to) / 2 / ms), y(highest.value / unit)];
    const leftward = peakX > x((acrossAxis.low + acrossAxis.high) / 2);
    return [
      svg("path", { class: "area", style: color(0),
        d: path([[filled[0][0], y(0)], ...filled, [filled.at(-1)[0], y(0)]]) }),
      series.map((item, i) => svg("path", { class: "curve", style: `${color(i)}; stroke-width: 1.5`,
        d: path(outline(item.spans)) })).reverse(),
      peak && svg("circle", { class: "mark", style: color(0), cx: peakX, cy: peakY, r: 4 }),
      peak && label(`peak ${peak(highest.value)}`, peakX + (leftward ? -6 : 6), peakY - 7,
        leftward ? "end" : "start"),
      first.map(({ from, to, tip }) => svg("rect", { class: "target", tip, x: x(from / ms),
        y: y(upAxis.high), width: Math.max(1, x(to / ms) - x(from / ms)), height: y(0) - y(upAxis.high) }))];
  }, 240), series.length > 1 && legend(series.map(({ name }, i) => ({ name, style: color(i), dash: "" })))];
}
