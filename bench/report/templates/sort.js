// Makes a table's headings sort it. `sort(column, sign)` does the sorting, and sign 1 is ascending.
// The first click on a heading sorts in the order of its data-first, or else ascending.
function sortByHeadings(table, sort) {
  for (const heading of table.tHead.rows[0].cells) {
    const help = heading.querySelector(".help");
    const button = html("button", { type: "button" }, ...[...heading.childNodes].filter((node) => node !== help));
    heading.append(button);
    button.onclick = () => {
      const opposite = { ascending: "descending", descending: "ascending" };
      const order = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.first ?? "ascending";
      for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", order);
      sort(heading.cellIndex, order === "ascending" ? 1 : -1);
    };
  }
}

// Compares two numbers, or two texts with "item 9" before "item 10". Null is last in either order.
const collator = new Intl.Collator("en", { numeric: true });
function compare(a, b, sign) {
  if (a == null || b == null) return (a == null) - (b == null);
  return sign * (typeof a === "number" ? (a > b) - (a < b) : collator.compare(a, b));
}

// A heading cell sorts by its text, and any other by its data-value, if it has one.
for (const table of document.querySelectorAll("table.sortable")) {
  sortByHeadings(table, (column, sign) => {
    const key = ({ cells: { [column]: cell } }) =>
      cell?.tagName === "TH" ? cell.textContent.trim() : cell?.dataset.value ? Number(cell.dataset.value) : null;
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => compare(key(a), key(b), sign)));
  });
}
