// Drawing the view that the address names, and the controls and keys that change it.

const VIEWS = { key: () => ["", ""], changes: changesView, findings: findingsView };
const tabs = [...byId("tabs").children];
const boxes = [...document.querySelectorAll("#sides input")];

function draw() {
  const [made, count] = (VIEWS[view.tab] ?? matrixView)();
  [opened, panel.hidden] = [null, true];
  document.body.className = TABLES.includes(view.tab) ? "tabular" : "";
  byId("table").replaceChildren(made);
  byId("count").textContent = count;
  byId("view").scrollTo(0, 0);
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.tab === view.tab ? "page" : null;
  for (const part of document.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(view.tab);
}

function restore() {
  readAddress();
  for (const key of ["find", "dtype", "show"]) byId(key).value = view[key];
  boxes.forEach((box, side) => (box.checked = shownSides().includes(side)));
  draw();
  const key = CARDS.includes(view.tab) ? listIn("finding").at(-1) : view.cell;
  const named = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (named?.matches(".target")) {
    named.focus();
    named.click();
  } else if (named) {
    named.firstChild.focus();
    named.scrollIntoView();
  }
}

function filter() {
  const hide = boxes.flatMap((box, side) => (box.checked ? [] : [side + 1])).join(",");
  remember({ find: byId("find").value, dtype: byId("dtype").value, show: byId("show").value, hide, cell: "", finding: "" });
  draw();
}

// The nearest cell or finding in the direction of a key.
function neighbour(from, key) {
  const cell = from.closest(".target");
  let line = [...document.querySelectorAll(".finding > summary")];
  if (cell && /Up|Down/.test(key)) line = [...cell.closest("tbody").rows].map((row) => row.cells[cell.cellIndex]);
  else if (cell) line = [...cell.parentElement.cells];
  line = line.filter((one) => one.matches(".target, summary"));
  const moves = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  return Object.hasOwn(moves, key) ? line[Math.max(0, Math.min(line.length - 1, line.indexOf(from) + moves[key]))] : null;
}

byId("table").addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!target.matches(".target, .finding > summary") || event.altKey || event.ctrlKey || event.metaKey) return;
  const next = neighbour(target, key);
  if (next) {
    next.focus();
    if (opened) next.click();
  } else if (target.matches(".target") && (key === "Enter" || key === " ")) target.click();
  else return;
  event.preventDefault();
});

// A table is one stop for the Tab key: the cell that had the focus last.
byId("table").addEventListener("focusin", ({ target }) => {
  if (!target.matches(".target")) return;
  byId("table").querySelector("[tabindex='0']").tabIndex = -1;
  target.tabIndex = 0;
  if (target.matches(":focus-visible")) reveal(target);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeCell();
  else if (event.key === "/" && !event.target.matches("input[type=search], select")) {
    event.preventDefault();
    byId("find").focus();
  }
});

for (const control of tabs) {
  control.hidden = !hasTab(control.dataset.tab);
  control.onclick = () => (location.hash = addressOf({ tab: control.dataset.tab, cell: "", finding: "" }));
}
for (const control of [...document.querySelectorAll("nav input, nav select"), ...boxes]) control.oninput = filter;
addEventListener("hashchange", restore);
addEventListener("resize", () => opened && reveal(opened));
restore();
