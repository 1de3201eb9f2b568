// Keeps each chart in step with its controls, the target, the window and the medium.
const dark = matchMedia("(prefers-color-scheme: dark)");
// Only these buttons: Plotly's own set has one that uploads the chart.
const CONFIG = {
  displayModeBar: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
};
// In pixels: two fit side by side on A4 and on letter.
const PRINTED_WIDTH = 330;
const legendHeights = new Map();

function unpack(id) {
  const text = atob(document.getElementById(id).dataset.content.slice("base64,".length));
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

class Card {
  constructor(figure, views, hidden) {
    Object.assign(this, { figure, views, hidden, plot: figure.querySelector(".plot") });
    this.controls = Object.fromEntries([...figure.querySelectorAll("[name]")].map((it) => [it.name, it]));
    if (!isRestored) this.takeScales();
    figure.addEventListener("change", (event) => {
      if (event.target === this.controls.view) this.takeScales();
      this.draw();
    });
    for (const button of figure.querySelectorAll("button")) {
      button.addEventListener("click", () => this.save(button.value));
    }
  }

  get view() {
    return this.views[this.controls.view.selectedIndex];
  }

  get chart() {
    return this.view[target.selectedIndex] ?? this.view[0];
  }

  takeScales() {
    const chart = this.view.find((it) => it.series);
    for (const side of ["x", "y"]) this.controls[side].checked = chart[side].log;
  }

  noteHidden() {
    for (const { name, visible } of this.plot.data) this.hidden[visible === "legendonly" ? "add" : "delete"](name);
    remember();
  }

  // With the solvers that the reader has hidden and, if the axes are still the same, the zoom.
  current(theme) {
    const [x, y, bands] = ["x", "y", "bands"].map((name) => this.controls[name].checked);
    const figure = plotlyFigure(this.chart, { x, y, bands, theme, hidden: this.hidden });
    const isSame = this.drawn?.chart === this.chart && this.drawn.x === x && this.drawn.y === y;
    const zoom = isSame ? ["xaxis", "yaxis"].map((it) => [it, [...this.plot.layout[it].range]]) : [];
    return { ...figure, zoom, axes: { chart: this.chart, x, y } };
  }

  draw() {
    const { chart, plot, figure } = this;
    figure.querySelector("figcaption p").textContent = chart.notes;
    figure.querySelector("code").textContent = chart.command;
    figure.classList.toggle("empty", !chart.series);
    if (!chart.series) return;
    this.controls.bands.parentElement.hidden = !chart.series.some((series) => series.low);
    const { data, layout, zoom, axes } = this.current(dark.matches && !isPrinting ? "dark" : "light");
    this.width = layout.width = isPrinting ? PRINTED_WIDTH : figure.clientWidth;
    this.drawn = axes;
    // The legend takes as many rows as it needs, and the axes keep their height above it.
    const above = layout.margin.t + Math.min(0.6 * layout.width, 320) + layout.margin.b;
    const key = [layout.width, ...chart.series.map((series) => series.name)].join("\n");
    layout.height = above + (legendHeights.get(key) ?? 600);
    Plotly.newPlot(plot, data, layout, CONFIG);
    plot.on("plotly_restyle", () => this.noteHidden()); // a new plot has no listeners
    const changes = zoom
      .filter(([axis, range]) => `${range}` !== `${layout[axis].range}`)
      .map(([axis, range]) => [`${axis}.range`, range]);
    if (!legendHeights.has(key)) {
      legendHeights.set(key, Number(plot.querySelector(".legend .bg")?.getAttribute("height") ?? 0));
      changes.push(["height", above + legendHeights.get(key)]);
    }
    if (changes.length) Plotly.relayout(plot, Object.fromEntries(changes));
  }

  save(format) {
    const { data, layout, zoom } = this.current("light");
    for (const [axis, range] of zoom) layout[axis].range = range;
    const { width, height } = this.plot.layout;
    const filename = this.figure.ariaLabel.replace(/[^\p{L}\p{N}=]+/gu, "-").replace(/-$/, "");
    const shown = data.filter((trace) => trace.visible === true);
    Plotly.downloadImage({ data: shown, layout }, { format, width, height, filename, scale: format === "png" ? 3 : 1 });
  }
}

(async () => {
  const [library, data] = await Promise.all(["plotly", "charts"].map(unpack));
  document.head.append(Object.assign(document.createElement("script"), { text: library }));
  const views = JSON.parse(data);
  const cards = [...document.querySelectorAll(".chart")].map(
    (it, at) => new Card(it, views[at], (hiddenSolvers[at] ??= new Set())),
  );
  const drawAll = () => cards.forEach((card) => card.draw());
  addEventListener("mediumchange", drawAll);
  dark.addEventListener("change", drawAll);
  target.addEventListener("change", () => cards.forEach((it) => it.view.length > 1 && it.draw()));
  let timer;
  addEventListener("resize", () => {
    clearTimeout(timer);
    const stale = (card) => !isPrinting && card.width !== card.figure.clientWidth;
    timer = setTimeout(() => cards.filter(stale).forEach((card) => card.draw()), 100);
  });
  for (const card of cards) {
    card.draw();
    await new Promise((resume) => setTimeout(resume)); // so that the page answers meanwhile
  }
  document.body.dataset.drawn = "";
})().catch((error) => {
  for (const note of document.querySelectorAll(".chart figcaption p:empty")) {
    note.textContent = `This browser cannot draw the chart: ${error.message}`;
  }
  throw error;
});
