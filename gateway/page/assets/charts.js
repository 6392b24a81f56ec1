const stepMs = 10_000;
const leastSteps = 30;

// timeline pads the points of a young gateway with empty ones before its start.
function timeline(points) {
  const missing = Math.max(leastSteps - points.length, 0);
  const first = Date.parse(points[0].start);
  const before = Array.from({ length: missing }, (_, i) => (
    { start: first - (missing - i) * stepMs, calls: 0, refused: 0, latency: { p50_ms: 0 } }
  ));
  return [...before, ...points];
}

// chart frames a plot with its scale, from the bottom up, and its times.
function chart({ title, legend, scale, points, plot }) {
  const times = [points[0], points[points.length >> 1]].map((point) => clock(point.start, "short"));
  return element("section.card",
    element("header", element("h3", title), element("p.legend", legend.map(([kind, name]) => element(`span.${kind}`, name)))),
    element("div.chart",
      element("div.scale", scale.toReversed().map((label) => element("span", label))),
      element("div.plot", element("div.rules", scale.map(() => element("i"))), plot),
      element("div.times", [...times, "now"].map((label) => element("span", label)))));
}

// column is one step of a chart, which tells its figures when pointed at.
function column(point, figures, ...bars) {
  const node = element("div.column", bars);
  node.dataset.figures = `${clock(point.start)} · ${figures}`;
  return node;
}

// roundUp returns a round number that holds n, and whose half is whole and round too.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 10)));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((multiple) => unit * multiple >= n);
}

function callsChart(points) {
  const top = roundUp(Math.max(...points.map((point) => point.calls)));
  const bar = (kind, count) => count > 0 && styled(element(`i.${kind}`), { height: percent(count, top) });
  return chart({
    title: "Calls per 10 seconds",
    legend: [["admitted", "Admitted"], ["refused", "Refused"]],
    scale: [0, top / 2, top].map(compact),
    points,
    plot: points.map((point) => column(point, `${whole(point.calls)} calls, ${whole(point.refused)} refused`,
      bar("refused", point.refused), bar("admitted", point.calls - point.refused))),
  });
}

const isTimed = (point) => point?.latency.p50_ms > 0;

// latencyChart has a logarithmic scale: one tool answers in a millisecond, the next in a minute.
function latencyChart(points) {
  const timed = points.filter(isTimed).map((point) => point.latency);
  const low = Math.floor(Math.log10(Math.min(1, ...timed.map((latency) => latency.p50_ms))));
  const high = Math.ceil(Math.log10(Math.max(10, ...timed.map((latency) => latency.p95_ms))));
  // The line breaks where there were no calls, and "h0" leaves a dot for a step that stands alone.
  const line = (kind, quantile) => drawing("path", {
    class: kind,
    d: points.map((point, i) => (
      isTimed(point) ? `${isTimed(points[i - 1]) ? "L" : "M"}${i + 0.5} ${high - Math.log10(point.latency[quantile])}h0` : ""
    )).join(""),
  });
  const figures = (point) => (
    isTimed(point) ? `median ${duration(point.latency.p50_ms)}, 95% ${duration(point.latency.p95_ms)}` : "none admitted"
  );
  return chart({
    title: "Latency",
    legend: [["median", "Median"], ["slow", "95th percentile"]],
    scale: Array.from({ length: high - low + 1 }, (_, i) => duration(10 ** (low + i))),
    points,
    plot: [
      drawing("svg", { viewBox: `0 0 ${points.length} ${high - low}`, preserveAspectRatio: "none" },
        line("slow", "p95_ms"), line("median", "p50_ms")),
      ...points.map((point) => column(point, figures(point))),
    ],
  });
}

// ranking lists tallies, the largest first, each with a bar.
function ranking(title, kind, tallies) {
  const row = ({ name, count }) => element("li",
    element("bdi", name), element("span", whole(count)),
    styled(element(`i.${kind}`), { width: percent(count, tallies[0].count) }));
  return element("section.card", element("h3", title),
    tallies.length ? element("ol.ranking", tallies.map(row)) : element("p.quiet.none", "None so far"));
}

