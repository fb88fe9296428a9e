// The tables. Each returns its element and a count of what it shows; whatever can be opened has `.target`.

const isChanged = ({ standings = {} }) => Boolean(standings.new || standings.stale || standings.lost);

function passesFilter(marks, show) {
  if (!show) return true;
  if (show === "fails") return marks.some((mark) => fails(mark.verdict));
  if (show === "changed") return marks.some(isChanged);
  if (show === "differs") return new Set(marks.map((mark) => mark.verdict)).size > 1;
  return marks.some((mark) => mark.counts[show]);
}

function isNamed(names, words) {
  return !words.length || names.some((name) => words.some((word) => name.toLowerCase().includes(word)));
}

function cellMark(mark) {
  if (!mark) return element("span", "mark");
  const made = verdictMark(mark.verdict);
  const changed = isChanged(mark);
  if (mark.counts.unsupported && mark.verdict !== "unsupported") made.classList.add("partial");
  if (mark.suspects) made.classList.add("bystander");
  if (changed) made.classList.add("changed");
  if (!changed && mark.standings?.known && mark.verdict !== "suite-error") made.classList.add("known");
  return made;
}

function target(made, open) {
  made.classList.add("target");
  made.tabIndex = -1;
  made.onclick = () => open(made);
  return made;
}

function cellView(row, dtype, sides) {
  const { marks } = row.cells[dtype];
  const made = element("td", "", sides.map((side) => cellMark(marks[side])));
  const verdicts = sides.map((side) => `${data.sides[side].name}: ${marks[side]?.verdict ?? "no case"}`);
  made.title = [`${row.name}, ${dtype}`, ...verdicts].join("\n");
  made.ariaLabel = made.title;
  return target(made, (source) => openCell(source, row, dtype));
}

function matrixView({ table, words, dtype, show, sides }) {
  const marksOf = (cell) => sides.map((side) => cell.marks[side]).filter(Boolean);
  const cellsOf = (row) =>
    Object.keys(row.cells).filter((name) => (!dtype || name === dtype) && marksOf(row.cells[name]).length);
  const isWanted = (row, name) => passesFilter(marksOf(row.cells[name]), show);
  const rows = data.rows
    .filter((row) => row.table === table && isNamed([row.name, ...row.ops], words))
    .map((row) => [row, new Set(cellsOf(row))])
    .filter(([row, names]) => [...names].some((name) => isWanted(row, name)));
  const columns = [...dtypes.keys()].filter((name) => rows.some(([, names]) => names.has(name)));
  const numbers = () => sides.map((side) => element("span", "mark quiet", `${side + 1}`));
  const head = columns.map((name) =>
    element("th", "", element("div", "dtype", name), data.sides.length > 1 && numbers()),
  );
  const body = rows.map(([row, names]) => {
    const cells = columns.map((name) => {
      if (!names.has(name)) return element("td");
      const made = cellView(row, name, sides);
      made.classList.toggle("faded", !isWanted(row, name));
      return made;
    });
    return element("tr", "", Object.assign(element("th", "", row.name), { scope: "row" }), cells);
  });
  return [tableView("matrix", [element("th"), ...head], body), body.length, "row"];
}

function findingsView({ words, dtype, show, sides }) {
  const few = (names) => names.slice(0, 4).join(", ") + (names.length > 4 ? ` and ${names.length - 4} more` : "");
  const body = data.findings
    .filter((one) => sides.includes(one.side) && isNamed(one.ops, words))
    .filter((one) => (!dtype || one.dtypes.includes(dtype)) && (!data.verdicts[show] || one.verdict === show))
    .map((one) => {
      const notes = () => [
        element("p", "quiet", `${one.ops.join(", ")} in ${one.dtypes.join(", ")}`),
        element("h3", "", `1 example from ${counted(one.count, "case")}`),
      ];
      const verdict = element("td", "", verdictMark(one.verdict), ` ${one.verdict}`);
      target(verdict, (source) => openPanel(source, few(one.ops), notes(), [exampleAt(one.example)]));
      const rest = [sideName(one.side), few(one.ops), few(one.dtypes), number(one.count), one.why];
      const row = element("tr", "", verdict, rest.map((content) => element("td", "", content)));
      row.onclick = (event) => verdict.contains(event.target) || (verdict.focus(), verdict.click());
      return row;
    });
  const head = ["Verdict", "Backend", "Operators", "Dtypes", "Cases", "Cause"].map((n) => element("th", "", n));
  return [tableView("findings", head, body), body.length, "finding"];
}

function tableView(className, head, body) {
  if (!body.length) return element("p", "empty quiet", "Nothing to show here.");
  const made = element("table", className, element("thead", "", element("tr", "", head)), element("tbody", "", body));
  made.role = "grid";
  made.querySelector(".target").tabIndex = 0;
  return made;
}
