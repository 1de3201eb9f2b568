// The same rules as profiles.py, for the solvers that the reader has ticked. A failure is null.
function profileSteps(costs, weights) {
  const ratios = costs.map(() => []);
  weights.forEach((weight, instance) => {
    const row = costs.map((column) => column[instance] ?? Infinity);
    const least = Math.min(...row.filter((cost) => cost > 0));
    const floored = row.map((cost) => cost || (least < Infinity ? least : 1) / 2);
    const best = Math.min(...floored);
    floored.forEach((cost, at) => cost < Infinity && ratios[at].push([cost / best, weight]));
  });
  return ratios.map((solved) => {
    let share = 0;
    return solved.sort((a, b) => a[0] - b[0]).map(([ratio, weight]) => [ratio, (share += weight)]);
  });
}

function shape(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const panel = document.getElementById("profile");
const data = JSON.parse(panel.querySelector("script").textContent);
const [chart, menu] = ["svg", "select"].map((tag) => panel.querySelector(tag));
const looks = new Map(data.solvers);
const boxes = new Map();
const stroke = (solver) => ({ ...looks.get(solver), fill: "none", "stroke-width": 2 });

function drawProfile() {
  const metric = data.metrics[menu.selectedIndex];
  const ticked = metric.costs.filter(([solver]) => boxes.get(solver).checked);
  const curves = profileSteps(ticked.map(([, costs]) => costs), metric.weights);
  const doublings = Math.log2(1.5 * Math.max(2, ...curves.map((steps) => steps.at(-1)?.[0] ?? 1)));
  const x = (ratio) => 50 + (350 * Math.log2(ratio)) / doublings;
  const y = (share) => 225 - 215 * share;
  chart.replaceChildren();
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    shape(chart, "path", { d: `M50 ${y(share)}H400`, stroke: "#e6e6e6" });
    shape(chart, "text", { x: 44, y: y(share) + 4, "text-anchor": "end" }, share);
  }
  const centred = { "text-anchor": "middle" };
  for (let power = 0; power <= doublings; power += Math.ceil(doublings / 6)) {
    shape(chart, "path", { d: `M${x(2 ** power)} 10V229`, stroke: "#e6e6e6" });
    shape(chart, "text", { x: x(2 ** power), y: 242, ...centred }, 2 ** power);
  }
  shape(chart, "text", { x: 225, y: 262, ...centred }, `${metric.name} over the best solver's`);
  shape(chart, "text", { transform: "translate(11 118) rotate(-90)", ...centred }, "share solved");
  curves.forEach((steps, at) => {
    const [solver] = ticked[at];
    const d = `M50 225${steps.map(([ratio, share]) => `H${x(ratio)}V${y(share)}`).join("")}H400`;
    const curve = shape(chart, "path", { d, ...stroke(solver), "data-steps": JSON.stringify(steps) });
    shape(curve, "title", {}, solver);
  });
}

for (const { name } of data.metrics) menu.add(new Option(name));
for (const [solver] of data.solvers) {
  const label = panel.querySelector(".choices").appendChild(document.createElement("label"));
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
  const sample = document.createElementNS(chart.namespaceURI, "svg");
  sample.style = "width: 36px; height: 10px; margin-right: 4px";
  shape(sample, "path", { d: "M0 5H36", ...stroke(solver) });
  label.append(box, sample, solver);
  boxes.set(solver, box);
}
panel.addEventListener("change", drawProfile);
drawProfile();
