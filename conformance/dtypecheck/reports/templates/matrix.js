// The tables of operators, graphs and invalid models. A cell that can be opened has `.target`.

const cellKey = (row, dtype) => [row.name, row.role, row.container, dtype].filter(Boolean).join("/");
const cellName = (row, dtype) => `${row.name}${row.role && ` (${row.role})`} · ${dtype}${row.container && ` in ${row.container}`}`;
const hasCell = (row, dtype) => Object.hasOwn(row.cells, dtype);

function markOf(row, dtype, side) {
  const gap = row.notAllowed[side].includes(dtypes.get(dtype).position) ? "not-allowed" : "not-asked";
  return (hasCell(row, dtype) && row.cells[dtype].marks[side]) || { state: gap };
}

const markWords = (mark) => states.get(mark.state).name + (mark.flagged ? `, ${data.inGraphs.name}` : "");

function isWanted(row, dtype, sides, terms) {
  if (!fitsSearch(terms, (word) => fitsCell(row, dtype, word))) return false;
  if (!view.show) return true;
  const marks = sides.map((side) => markOf(row, dtype, side));
  if (view.show === "fails") return marks.some((mark) => fails(mark.state) || mark.flagged);
  if (view.show === "changed") return marks.some((mark) => mark.changed);
  return fitsComparison(hasCell(row, dtype) ? row.cells[dtype] : {}) ?? marks.some((mark) => mark.counts?.[view.show]);
}

function markView(mark) {
  const made = sign(mark.state);
  made.classList.add(...["flagged", "changed", "known"].filter((name) => mark[name]));
  return made;
}

function cellView(row, dtype, sides, terms) {
  const marks = sides.map((side) => markOf(row, dtype, side));
  // With one dtype there is room for words.
  const shown = marks.map((mark) => (view.dtype ? element("span", "worded", markView(mark), markWords(mark)) : markView(mark)));
  const made = element("td", isWanted(row, dtype, sides, terms) ? "target" : "target faded", shown);
  const verdicts = sides.map((side, n) => `${data.sides[side].name}: ${markWords(marks[n])}`);
  made.title = made.ariaLabel = [cellName(row, dtype), ...verdicts].join("\n");
  made.tabIndex = -1;
  made.dataset.key = cellKey(row, dtype);
  made.onclick = () => openCell(made, row, dtype);
  return made;
}

function rowHeader(row) {
  const below = [row.role && `type of ${row.role}`, row.container && `in ${row.container}`].filter(Boolean).join(" ");
  const made = element("th", below ? "role" : "", below || row.name);
  made.title = made.ariaLabel = below ? `${row.name}: ${below}` : row.name;
  made.scope = "row";
  return made;
}

function matrixView() {
  const [sides, terms] = [shownSides(), searchTerms()];
  // An operator has something to say under every dtype. A graph has not.
  const isFilled = (row, dtype) =>
    sides.length && (row.table === "ops" || sides.some((side) => markOf(row, dtype, side).counts));
  const names = view.dtype ? [view.dtype] : [...dtypes.keys()];
  const named = data.rows.filter((row) => row.table === view.tab);
  const isKept = (row) => names.some((name) => isFilled(row, name) && isWanted(row, name, sides, terms));
  const kept = new Set(named.filter(isKept));
  const keptNames = new Set([...kept].map((row) => row.name));
  const rows = named.filter((row) => kept.has(row) || (!row.role && !row.container && keptNames.has(row.name)));
  const count = counted(keptNames.size, view.tab === "graphs" ? "row" : "operator");
  if (!rows.length) return [element("p", "empty quiet", "Nothing to show: this run has no such row."), count];

  // A search for dtypes leaves only their columns.
  const isAsked = (name) => fitsSearch(terms, (word) => !dtypes.has(word) || word === name);
  const columns = names.filter((name) => isAsked(name) && rows.some((row) => isFilled(row, name)));
  const labelOf = (side) => (view.dtype ? element("span", "worded", sideName(side)) : element("span", "mark quiet", `${side + 1}`));
  const labels = () => (view.dtype || data.sides.length > 1) && sides.map(labelOf);
  const head = columns.map((name) => element("th", "", element("div", "dtype", name), labels()));
  const body = rows.map((row) =>
    element("tr", "", rowHeader(row), columns.map((name) => (isFilled(row, name) ? cellView(row, name, sides, terms) : element("td")))),
  );
  const top = element("thead", "", element("tr", "", element("th"), head));
  const made = element("table", view.dtype ? "matrix single" : "matrix", top, element("tbody", "", body));
  made.role = "grid";
  made.querySelector(".target").tabIndex = 0;
  return [made, count];
}
