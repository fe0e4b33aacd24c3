// The page as a whole. The address ends in #result-N for the result that is shown.

function heading() {
  const tried = distinct([...results, ...report.failures].map(({ model }) => model));
  const title = report.label || (tried.length > 4 ? counted(tried.length, "model") : tried.join(", "));
  document.title = join([title, "tenscope"]);
  return html("header", {},
    html("div", {}, html("p", { class: "brand" }, `tenscope ${report.tenscope_version}`),
      html("h1", {}, title || "No results"),
      html("p", { class: "soft" }, words.machine && `${words.machine} · `,
        html("time", {}, report.timestamp.replace(/T(.*)Z/, " $1 UTC"))),
      report.sources.map(({ name }, i) => html("p", { class: "soft" }, html("b", {}, name), " ", words.origins[i]))),
    themeButton());
}

function footer() {
  const { build, machine } = report;
  return html("footer", { class: "note" }, html("p", {}, html("code", {}, report.command)),
    html("p", {}, join([build.commit && `commit ${build.commit}`, build.type, machine.compiler, machine.blas])));
}

const details = html("div", { class: "stack" });
const picker = html("select", { "aria-label": "Configuration", onchange: () => choose(picker.selectedIndex) },
  results.map((result) => html("option", {}, nameOf(result))));

function show(index) {
  picker.selectedIndex = index;
  for (const row of document.querySelectorAll("[data-result]")) {
    row.ariaCurrent = Number(row.dataset.result) === index ? "true" : null;
  }
  details.replaceChildren(...resultParts(results[index]));
  drawCharts();
}

function choose(index) {
  show(index);
  // A sandboxed frame, as in a CI service's viewer, may not change its address.
  if (window === window.top) history.replaceState(null, "", `#result-${index + 1}`);
}

function showAddressed() {
  const index = Number(location.hash.match(/^#result-(\d+)$/)?.[1]) - 1;
  if (results.length > 0) show(results[index] ? index : namedResult.index);
}

fill(document.querySelector("main"), {}, [
  heading(), busyCard(), verdictCard(), results.length === 1 && tiles(results[0]),
  results.length > 0 && summaryCard(choose), pair(paretoCard(choose), rateCard(choose)),
  choicesCard(), pair(warningsCard(), topFindingsCard()), scalingCards(choose),
  results.length > 1 && html("div", { class: "picker" }, html("h2", {}, "Details"), picker),
  details, footer()]);
showAddressed();
drawCharts();
addEventListener("hashchange", showAddressed);
