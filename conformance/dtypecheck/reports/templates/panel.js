// The panel of an open cell. It stands beside or below the table, never over it.

const panel = byId("panel");
let opened = null;

function openCell(source, row, dtype) {
  opened?.classList.remove("open");
  opened = source;
  source.classList.add("open");
  const close = element("button", "", "Close");
  close.onclick = closeCell;
  panel.replaceChildren(element("div", "heading", element("h2", "", cellName(row, dtype)), close), cellAccount(row, dtype));
  panel.hidden = false;
  panel.scrollTop = 0;
  remember({ cell: source.dataset.key });
  document.querySelector("main").scrollIntoView({ block: "nearest" });
  reveal(source);
}

// The headers stay in place over the table, so a cell has to be scrolled clear of them.
function reveal(cell) {
  const corner = cell.closest("table").rows[0].cells[0];
  byId("view").style.scrollPadding = `${corner.offsetHeight + 2}px 8px 8px ${corner.offsetWidth + 2}px`;
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function closeCell() {
  if (!opened) return;
  if (panel.contains(document.activeElement)) opened.focus();
  panel.hidden = true;
  opened.classList.remove("open");
  opened = null;
  remember({ cell: "" });
}

function cellAccount(row, dtype) {
  const sides = shownSides();
  const { examples = [], findings = [], changes } = hasCell(row, dtype) ? row.cells[dtype] : {};
  const total = (side) => Object.values(markOf(row, dtype, side).counts ?? {}).reduce((sum, count) => sum + count, 0);
  const shown = examples.map(exampleAt).filter((example) => sides.some((side) => example.answers[side]));
  const links = findings
    .map((position) => data.findings[position])
    .filter((one) => shownCounts(one).length)
    .map((one) => link("finding-link", only({ tab: "findings", finding: one.key }), sign(one.verdict), element("span", "", withCode(one.title))));
  return element(
    "div",
    "",
    element("p", "quiet", subjectOf(row, dtype)),
    shownChanges(changes).length && element("p", "", `Between releases: ${shownChanges(changes).map(changeWords).join(", ")}.`),
    sides.map((side) => sideView(side, row, dtype)),
    links.length && [element("h5", "", counted(links.length, "finding")), links],
    shown.length && element("h5", "", `${counted(shown.length, "example")} from ${counted(Math.max(...sides.map(total)), "case")}`),
    shown.map(exampleView),
  );
}

function subjectOf(row, dtype) {
  if (row.table === "graphs") return `Graphs on ${dtype} data.`;
  if (row.table === "invalid") return `Models in which ${dtype} breaks a type constraint of ${row.name}. Refusing one is a pass.`;
  const type = row.container ? `${row.container} of ${dtype}` : dtype;
  if (row.role) return `${row.name} with ${type} as the type of ${row.role}, whatever the type of its data.`;
  return `${row.name} with ${type} as its data${["", "data"].includes(row.parameter) ? "" : ` (${row.parameter})`}.`;
}

function sideView(side, row, dtype) {
  const mark = markOf(row, dtype, side);
  const { state, counts = {}, standings = {}, declined, forms, leftOut, inGraphs } = mark;
  const { name, command, opset } = data.sides[side];
  const tally = [...states.keys()]
    .filter((one) => counts[one])
    .map((one) => element("span", "", sign(one), ` ${number(counts[one])} ${one}`));
  const against = Object.entries(standings).map(([one, count]) => `${number(count)} ${STANDINGS[one]}`);
  const notes = [
    states.get(state).meaning,
    state === "not-allowed" && opset && `This run is of opset ${opset}.`,
    declined && `It declines every case of ${few(declined, 6)}.`,
    forms && `It runs these types, and declines only some forms: ${few(forms, 6)}.`,
    against.length && `Against the baseline: ${against.join(", ")}.`,
    leftOut && `Not counted: ${counted(leftOut, "case")} that ${name} fails or declines for another reason than the type of ${row.role}.`,
    inGraphs && `${row.name} on ${dtype} is at fault in ${counted(inGraphs, "failing graph")}.`,
  ];
  return element(
    "section",
    "side",
    element("p", "", element("b", "", sideName(side)), ": ", element("b", fails(state) ? "warning" : "", markWords(mark))),
    element("p", "counts", tally),
    element("p", "quiet", notes.filter(Boolean).join(" ")),
    fails(state) && commandView(`${command} ${row.selection} ${dtypes.get(dtype).selection}`),
  );
}
