const names = new Intl.Collator(undefined, { numeric: true });

// Cells without a number stay last in both directions.
function compareCells(a, b, direction, isNumeric) {
  if (!isNumeric) return direction * names.compare(a.textContent, b.textContent);
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.order));
  return Number.isNaN(x) - Number.isNaN(y) || direction * (x - y) || 0;
}

// The first click puts the best first. Where higher is better, a cell's order is minus its value.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const cells = [...body.rows].map((row) => row.cells[heading.cellIndex]);
  const isNumeric = cells.some((cell) => "order" in cell.dataset);
  const sign = cells.some((cell) => cell.dataset.order * parseFloat(cell.textContent) < 0) ? -1 : 1;
  const rising = { ascending: -1, descending: 1 }[heading.ariaSort] ?? sign;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = rising > 0 ? "ascending" : "descending";
  cells.sort((a, b) => compareCells(a, b, rising * sign, isNumeric));
  body.append(...cells.map((cell) => cell.parentElement));
}

// The source has a line for each row, in the order in which the page came.
function sortedLatex(source, rows) {
  const lines = source.split("\n");
  const first = lines.indexOf("\\midrule") + 1;
  const sorted = rows.map((row) => lines[first + Number(row.dataset.line)]);
  return [...lines.slice(0, first), ...sorted, ...lines.slice(first + rows.length)].join("\n");
}

async function copy(button, block) {
  const source = block.querySelector("textarea");
  source.value = sortedLatex(source.defaultValue, [...block.querySelector("tbody").rows]);
  try {
    await navigator.clipboard.writeText(source.value);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy as LaTeX"), 1500);
  } catch {
    // The browser withholds the clipboard, so the reader copies by hand.
    source.hidden = false;
    source.select();
  }
}

function enliven(root) {
  for (const block of root.querySelectorAll(".table")) {
    const headings = [...block.querySelectorAll("th")];
    [...block.querySelector("tbody").rows].forEach((row, line) => {
      row.dataset.line = line;
      for (const cell of row.cells) cell.dataset.label = headings[cell.cellIndex].textContent;
    });
    for (const heading of headings) {
      const button = document.createElement("button");
      button.append(...heading.childNodes);
      heading.append(button);
      heading.addEventListener("click", () => sortBy(heading));
    }
    const button = block.querySelector(".copy");
    button.addEventListener("click", () => copy(button, block));
  }
}
