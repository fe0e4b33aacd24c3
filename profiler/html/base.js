// The data, and what every part draws with. The scripts are joined in the order of embed.cmake.
// Text from the data only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);

const present = (items) => items.flat(Infinity).filter((item) => item != null && item !== false);
const join = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);
const most = (values) => values.reduce((a, b) => (b > a ? b : a), -Infinity);
const least = (values) => values.reduce((a, b) => (b < a ? b : a), Infinity);
const distinct = (values) => [...new Set(values)];

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

/** `tip` gives a tooltip's title and [label, value] rows; attributes named on* are listeners. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function" || name === "tip" || name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => (text ? html("p", { class: "note" }, text) : null);
const card = (id, title, remark, ...content) =>
  html("section", { class: "card", "data-part": id }, html("h2", {}, title), note(remark), content);
const pair = (...cards) => html("div", { class: "pair" }, cards);

// Each format gives "" for a figure that is absent.
const orEmpty = (format) => (value) => (Number.isFinite(value) ? format(value) : "");
const count = orEmpty(new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 }).format);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const number = orEmpty((value) =>
  Math.abs(value) >= 99.95 || value === 0 ? count(Math.round(value)) : value.toPrecision(3));
const percent = orEmpty((value) => `${value.toFixed(1)}%`);
const unitFor = (units, value) => units.findLast(([, size]) => Math.abs(value) >= size) ?? units[0];
const inUnits = (units) => orEmpty((value) => {
  const [name, size] = unitFor(units, value);
  return `${number(value / size)} ${name}`;
});
const BYTES = ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]);
const TIMES = [["ns", 1e-6], ["µs", 1e-3], ["ms", 1], ["s", 1e3]];
const bytes = inUnits(BYTES);
const time = inUnits(TIMES);
const shape = (extents) => extents.join("×");
const place = (item) => (item.file ? `${item.file.split("/").pop()}:${item.line}` : "");
/** GFLOP/s or GB/s. */
const gigaRate = (amount, ms) => (amount > 0 && ms > 0 ? amount / ms / 1e6 : null);

const color = (index) => `color: var(--c${index % 8})`;

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}
const themeButton = () =>
  html("button", { id: "theme", onclick: switchTheme, "aria-label": "Switch between light and dark" }, "Theme");

function showTip(event) {
  const tooltip = document.getElementById("tooltip");
  const tip = event.target.parentNode?.tip || event.target.tip;
  tooltip.hidden = !tip;
  if (!tip) return;
  const [title, ...rows] = tip();
  tooltip.replaceChildren(html("b", {}, title), ...rows.filter(([, value]) => value).map(
    ([label, value]) => html("div", {}, html("span", { class: "soft" }, label), value)));
  const { width, height } = tooltip.getBoundingClientRect();
  const beside = (at, size, room) => Math.max(4, at + size + 20 < room ? at + 14 : at - size - 10);
  tooltip.style.left = `${beside(event.clientX, width, document.documentElement.clientWidth)}px`;
  tooltip.style.top = `${beside(event.clientY, height, innerHeight)}px`;
}
addEventListener("pointermove", showTip);
addEventListener("pointerdown", showTip);
addEventListener("scroll", () => (document.getElementById("tooltip").hidden = true), true);
