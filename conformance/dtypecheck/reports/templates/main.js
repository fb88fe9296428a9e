// Filters, tabs and keys.

const tabs = [...byId("tabs").children];
const hasRows = (name) => name === "findings" || data.rows.some((row) => row.table === name);
let currentTable = tabs.map((tab) => tab.dataset.table).find(hasRows);

function draw() {
  closePanel();
  const [view, count, noun] = (currentTable === "findings" ? findingsView : matrixView)({
    table: currentTable,
    words: byId("find").value.toLowerCase().split(/[\s,]+/).filter(Boolean),
    dtype: byId("dtype").value,
    show: byId("show").value,
    sides: shownSides(),
  });
  byId("table").replaceChildren(view);
  byId("count").textContent = counted(count, noun);
  for (const tab of tabs) tab.ariaPressed = tab.dataset.table === currentTable;
  for (const note of document.querySelectorAll("[data-note]")) note.hidden = note.dataset.note !== currentTable;
}

// The nearest cell with cases, in the direction of an arrow key.
function neighbour(cell, key) {
  const step = /Left|Up/.test(key) ? "previousElementSibling" : "nextElementSibling";
  const sideways = /Left|Right/.test(key);
  for (let next = (sideways ? cell : cell.parentElement)[step]; next; next = next[step]) {
    const found = sideways ? next : next.cells[cell.cellIndex];
    if (found.matches(".target")) return found;
  }
  return null;
}

byId("table").addEventListener("keydown", (event) => {
  if (!event.target.matches(".target") || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter" || event.key === " ") event.target.click();
  else if (event.key.startsWith("Arrow")) {
    const next = neighbour(event.target, event.key);
    next?.focus();
    if (opened) next?.click();
  } else return;
  event.preventDefault();
});

// The table is one stop for the Tab key: the cell that had the focus last.
byId("table").addEventListener("focusin", (event) => {
  byId("table").querySelector("[tabindex='0']").tabIndex = -1;
  event.target.tabIndex = 0;
});

document.addEventListener("keydown", (event) => event.key === "Escape" && closePanel());

const everyCell = data.rows.flatMap((row) => Object.entries(row.cells));
const seenDtypes = new Set(everyCell.map(([name]) => name));
const seenVerdicts = new Set(everyCell.flatMap(([, cell]) => cell.marks.flatMap((m) => Object.keys(m?.counts ?? {}))));
for (const name of dtypes.keys()) if (seenDtypes.has(name)) byId("dtype").add(new Option(name, name));
for (const entry of document.querySelectorAll("footer [data-verdict]")) {
  entry.hidden = !seenVerdicts.has(entry.dataset.verdict);
  if (!entry.hidden) byId("show").add(new Option(entry.dataset.verdict));
}
for (const tab of tabs) {
  tab.hidden = !hasRows(tab.dataset.table);
  tab.onclick = () => {
    currentTable = tab.dataset.table;
    draw();
  };
}
for (const control of document.querySelectorAll("nav input, nav select, #sides input")) control.oninput = draw;
draw();
