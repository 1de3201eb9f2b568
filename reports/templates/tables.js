const names = new Intl.Collator(undefined, { numeric: true });

// Cells without a number stay last in both directions.
function compareCells(a, b, direction) {
  if (!("order" in a.dataset)) return direction * names.compare(a.textContent, b.textContent);
  const [x, y] = [a, b].map((cell) => Number(cell.dataset.order));
  return Number.isNaN(x) - Number.isNaN(y) || direction * (x - y) || 0;
}

for (const heading of document.querySelectorAll("th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const at = heading.cellIndex;
    body.append(...[...body.rows].sort((a, b) => compareCells(a.cells[at], b.cells[at], direction)));
  });
}

for (const button of document.querySelectorAll(".copy")) {
  const label = button.textContent;
  const source = button.closest(".table").querySelector("textarea");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.value);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1500);
    } catch {
      // The browser withholds the clipboard, so the reader copies by hand.
      source.hidden = false;
      source.select();
    }
  });
}

for (const button of document.querySelectorAll(".save")) {
  button.addEventListener("click", () => {
    const href = button.closest("figure").querySelector("img").src;
    Object.assign(document.createElement("a"), { href, download: button.value }).click();
  });
}
