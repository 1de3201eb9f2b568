// A chart of plotly_data.py as Plotly's traces and layout. All numbers were computed in Python.
const THEMES = {
  light: { text: "#1a1a1a", paper: "#ffffff", grid: "#e8e8e8", line: "#8c8c8c" },
  dark: { text: "#e4e4e4", paper: "#16181b", grid: "#2f3338", line: "#8c8c8c" },
};

function limits({ range: [low, high], log: wasLog }, log, values) {
  if (log && low <= 0) low = Math.min(...values.filter((value) => value > 0), Math.abs(high) || 1);
  if (log && high <= 0) high = 10 * low;
  if (wasLog && !log) low = 0;
  const [from, to] = log ? [low, high].map(Math.log10) : [low, high];
  const margin = 0.04 * (to - from) || 0.05 * (log ? 1 : Math.abs(to) || 1);
  return [from - margin, to + margin];
}

function plotlyAxis(axis, log, values, colours) {
  const range = limits(axis, log, values);
  return {
    title: { text: axis.label, standoff: 6 },
    type: log ? "log" : "linear",
    range,
    exponentformat: "power",
    nticks: 6,
    tickangle: 0,
    automargin: true,
    zeroline: false,
    showline: true,
    ticks: "outside",
    gridcolor: colours.grid,
    linecolor: colours.line,
    tickcolor: colours.line,
  };
}

function plotlyTraces(series, chart, choice, [bottom, top]) {
  const color = series.colours[choice.theme];
  const visible = choice.hidden.has(series.name) ? "legendonly" : true;
  const shared = { type: "scatter", name: series.name, legendgroup: series.name, visible };
  const aside = { ...shared, showlegend: false, hoverinfo: "skip", mode: "lines" };
  const kept = [...series.x.keys()].filter((at) => series.x[at] > 0 || !choice.x);
  const x = kept.map((at) => series.x[at]);
  // A log axis has no place for 0, nor any axis for a failure, so these go far beyond it.
  const [under, over] = choice.y ? [bottom * 1e-9, top * 1e9] : [11 * bottom - 10 * top, 11 * top - 10 * bottom];
  const [least, most] = series.shape === "points" ? [bottom, top] : [choice.y ? under : -Infinity, Infinity];
  const y = kept.map((at) => (series.y[at] === null ? null : Math.min(Math.max(series.y[at], least), most)));
  const ends = (at) => (series.low ? ` [${series.low[at] ?? "-"}, ${series.high[at] ?? "-"}]` : "");
  const traces = [];
  if (series.low && choice.bands) {
    const known = kept.filter((at) => series.y[at] !== null);
    const edge = (values, far) => known.map((at) => Math.max(values[at] ?? far, under));
    const along = known.map((at) => series.x[at]);
    const line = { width: 0 };
    traces.push({
      ...aside,
      x: [...along, ...[...along].reverse()],
      y: [...edge(series.low, under), ...edge(series.high, over).reverse()],
      fill: "toself",
      fillcolor: `${color}24`,
      line,
    });
  }
  for (const fit of chart.fits.filter((it) => it.name === series.name)) {
    traces.push({ ...aside, x: fit.x, y: fit.y, line: { color, width: 8 }, opacity: 0.25 });
  }
  if (series.missed.length) {
    const marker = { symbol: "x-thin", size: 8, line: { color, width: 2 } };
    const edge = series.missed.map(() => (chart.missedBelow ? bottom : top));
    traces.push({ ...aside, mode: "markers", x: series.missed, y: edge, marker, cliponaxis: false });
  }
  traces.push({
    ...shared,
    mode: "lines+markers",
    // With no point at all, Plotly would drop it from the legend.
    x: x.length ? x : [null],
    y: x.length ? y : [null],
    customdata: kept.map((at) => `${series.y[at]}${ends(at)}`),
    hovertemplate: `<b>${series.name}</b><br>${chart.x.label}: %{x:.5~g}<br>${chart.y.label}: %{customdata}<extra></extra>`,
    line: { color, dash: series.dash, width: 2, shape: series.shape === "steps" ? "hv" : "linear" },
    marker: {
      symbol: series.symbol,
      size: 7,
      color: THEMES[choice.theme].paper,
      line: { color, width: 1.5 },
      maxdisplayed: series.shape === "points" ? 0 : 5,
    },
    cliponaxis: series.shape !== "points",
    hoverlabel: { bordercolor: color },
  });
  return traces;
}

// `choice` has `x` and `y`, true for a log scale; `bands`; the `hidden` names; and the `theme`.
function plotlyFigure(chart, choice) {
  const colours = THEMES[choice.theme];
  const [xaxis, yaxis] = ["x", "y"].map((side) =>
    plotlyAxis(chart[side], choice[side], chart.series.flatMap((it) => it[side]), colours),
  );
  // Just inside, since Plotly hides a marker that rounding puts outside.
  const [from, to] = yaxis.range;
  const edges = [1e-6, 1 - 1e-6].map((share) => from + share * (to - from)).map((end) => (choice.y ? 10 ** end : end));
  const level = { type: "line", xref: "paper", x0: 0, x1: 1, y0: chart.target, y1: chart.target };
  const hasLevel = chart.target !== null && (chart.target > 0 || !choice.y);
  const font = { family: "system-ui, sans-serif", size: 12, color: colours.text };
  const titleLines = chart.title.split("<br>").length;
  return {
    data: chart.series.flatMap((series) => plotlyTraces(series, chart, choice, edges)),
    layout: {
      xaxis,
      yaxis,
      font,
      title: { text: chart.title, font: { size: 13 }, x: 0, xref: "container", y: 1, yanchor: "top", pad: { t: 14, l: 2 } },
      margin: { l: 56, r: 14, t: 26 + 17 * titleLines, b: 46 },
      shapes: hasLevel ? [{ ...level, layer: "below", line: { color: colours.line, width: 1.5 } }] : [],
      showlegend: true,
      legend: { orientation: "h", xref: "container", x: 0, yref: "container", y: 0, yanchor: "bottom", maxheight: 4000, tracegroupgap: 0, itemwidth: 36 },
      hovermode: "closest",
      hoverdistance: 60,
      hoverlabel: { bgcolor: colours.paper, font },
      paper_bgcolor: colours.paper,
      plot_bgcolor: colours.paper,
      modebar: { bgcolor: colours.paper, color: colours.line, activecolor: colours.text },
      // A finger that drags scrolls the page, until the reader picks the zoom tool.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    },
  };
}
