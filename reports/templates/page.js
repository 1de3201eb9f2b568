// The history entry keeps the controls, in place of the browser, which would restore them silently.
const controls = [...document.querySelectorAll("select, input")];
const setting = (control) => (control.type === "checkbox" ? "checked" : "selectedIndex");
const isRestored = history.state?.controls?.length === controls.length;
if (isRestored) controls.forEach((it, at) => (it[setting(it)] = history.state.controls[at]));
// For each chart, the set of solvers that the reader has hidden.
const hiddenSolvers = (isRestored && history.state.hiddenSolvers) || [];
const remember = () => history.replaceState({ controls: controls.map((it) => it[setting(it)]), hiddenSolvers }, "");

const target = document.getElementById("target");
enliven(document);
for (const place of document.querySelectorAll(".by-target")) {
  const parts = [...place.children].map((child) => {
    if (!child.content) return child;
    const part = document.importNode(child.content.firstElementChild, true);
    enliven(part);
    return part;
  });
  let shown = parts[0];
  const show = () => {
    const open = [...shown.querySelectorAll("details")].map((it) => it.open);
    shown = parts[target.selectedIndex];
    shown.querySelectorAll("details").forEach((it, at) => (it.open = open[at]));
    place.replaceChildren(shown);
  };
  target.addEventListener("change", show);
  show();
}

for (const link of document.querySelectorAll("a.picture")) {
  link.href = link.closest("figure").querySelector("img").src;
}

// Paper gets every table. A browser tells of printing by one of these signs, or by both.
let isPrinting = false;
let folded = [];
function setPrinting(now) {
  if (now === isPrinting) return;
  isPrinting = now;
  if (now) folded = [...document.querySelectorAll("#tables details:not([open])")];
  for (const details of folded) details.open = now;
  dispatchEvent(new Event("mediumchange"));
}
const paper = matchMedia("print");
paper.addEventListener("change", () => setPrinting(paper.matches));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(paper.matches));
setPrinting(paper.matches);

addEventListener("change", remember);
addEventListener("hashchange", remember);
