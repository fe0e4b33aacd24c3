// Tables that sort and filter, and lists of remarks.

const textColumn = (heading, value) => ({ heading, value, format: (text) => text ?? "" });
const numberColumn = (heading, value, format = number) => ({ heading, value, format, numeric: true });
/** With a bar behind each figure, as long as its share of the largest. */
const barColumn = (...parts) => ({ ...numberColumn(...parts), bar: true });

/** What is absent goes last, in either direction. */
function sorted(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (column.numeric ? a - b : collator.compare(a, b));
  });
}

/** Both ends are kept, since layer paths differ at the front and at the back. */
const shortened = (text, room) =>
  text.length <= room ? text : `${text.slice(0, room * 0.4)}…${text.slice(1 - room * 0.6)}`;

function tableCell(column, row, largest) {
  const value = column.value(row);
  const text = column.format(value);
  if (column.code) return html("td", { class: "source" }, html("code", {}, text));
  if (!column.numeric) {
    const short = shortened(text, innerWidth < 600 ? 25 : 64);
    return html("td", { class: column.tone?.(row) || null, tip: short !== text && (() => [text]) }, short);
  }
  return html("td", column.bar && value > 0
    ? { class: "number bar", style: `--part: ${(100 * value) / largest}%` }
    : { class: "number" }, text || "–");
}

/**
 * Columns that hold nothing are left out. `order` is the heading of a column to sort by at first,
 * `attributes` gives those of a row, and `noun` names the rows and adds a filter, which looks in a
 * row's text columns and its `keywords`.
 */
function table(allColumns, rows, { order, attributes = () => ({}), noun, keywords } = {}) {
  const columns = allColumns.filter((item) => rows.some((row) => item.format(item.value(row))));
  const largest = columns.map((column) => column.bar && most(rows.map(column.value)));
  const lines = new Map();
  const lineOf = (row) => lines.get(row) ?? lines.set(row, html("tr", attributes(row),
    columns.map((column, i) => tableCell(column, row, largest[i])))).get(row);
  // Thousands of rows take a second to lay out, so they are added as the reader scrolls to them.
  let waiting = [];
  const addRows = (some) => body.append(...waiting.splice(0, some).map(lineOf));
  const onscroll = ({ target }) => target.scrollTop + 3 * target.clientHeight > target.scrollHeight && addRows(200);
  const searched = (row) => join([keywords?.(row),
    ...columns.filter((item) => !item.numeric).map((item) => item.value(row))], " ").toLowerCase();
  const body = html("tbody");
  const tally = html("span", { class: "note", role: "status" });
  const filter = html("input", { type: "search", placeholder: `Filter ${noun}s`,
    "aria-label": `Filter ${noun}s`, oninput: draw });
  let by = columns.find(({ heading }) => heading === order);
  let direction = -1;

  const headings = columns.map((column) =>
    html("th", { class: column.numeric ? "number" : null, scope: "col" }, html("button", {
      onclick() {
        direction = by === column ? -direction : column.numeric ? -1 : 1;
        by = column;
        draw();
      },
    }, column.heading)));

  function draw() {
    // A number stays with the word before it, as in "batch 4".
    const terms = filter.value.toLowerCase().split(/\s+(?![\d\s])/).map((term) => term.trim());
    const kept = rows.filter((row) => terms.every((term) => !term || searched(row).includes(term)));
    body.replaceChildren();
    waiting = by ? sorted(kept, by, direction) : kept;
    addRows(200);
    tally.textContent = kept.length === rows.length ? counted(rows.length, noun)
      : `${count(kept.length)} of ${counted(rows.length, noun)}`;
    headings.forEach((heading, i) => {
      heading.ariaSort = columns[i] !== by ? null : direction > 0 ? "ascending" : "descending";
    });
  }
  draw();
  return [noun && html("div", { class: "filter" }, filter, tally),
    html("div", { class: "scroll", onscroll, addRows }, html("table", {}, html("thead", {}, html("tr", {}, headings)), body))];
}

addEventListener("beforeprint", () => document.querySelectorAll(".scroll").forEach((box) => box.addRows?.(Infinity)));

/** Each remark is {tag, tone, text, detail}. Those past `shown` are folded. */
function remarks(items, shown = Infinity) {
  const list = (some) => html("ul", { class: "notes" }, some.map(({ tag, tone = "", text, detail }) =>
    html("li", {}, html("span", { class: `tag ${tone}` }, tag), html("div", {}, text, note(detail)))));
  return [list(items.slice(0, shown)), items.length > shown &&
    html("details", {}, html("summary", {}, `${items.length - shown} more`), list(items.slice(shown)))];
}
