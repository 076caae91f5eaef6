// A column sorts its table: ascending, then descending. Cells with no value stay last.
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  button.addEventListener("click", () => {
    const table = heading.closest("table"), column = heading.cellIndex;
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const a = first.cells[column], b = second.cells[column];
      if (column === 0) return sign * a.textContent.localeCompare(b.textContent, "en", {numeric: true});
      const x = Number(a.dataset.value), y = Number(b.dataset.value);
      return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
    });
    table.tBodies[0].append(...rows);
  });
}

// Paper cannot be clicked.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open], .screen)");
  for (const part of closed) part.open = true;
  addEventListener("afterprint", () => closed.forEach(part => part.open = false), {once: true});
});
