// The panel that shows a cell's or a finding's cases.

const panel = byId("panel");
const STANDINGS = { new: "new", known: "known", stale: "stale", lost: "no longer supported", unreviewed: "not yet reviewed" };
let examples = null;
let opened = null;

function exampleAt(position) {
  examples ??= JSON.parse(byId("examples").textContent);
  return examples[position];
}

function openPanel(source, title, notes, shown) {
  opened?.classList.remove("open");
  opened = source;
  source.classList.add("open");
  const close = element("button", "", "Close");
  close.onclick = closePanel;
  const heading = element("div", "heading", element("h2", "", title), close);
  panel.replaceChildren(heading, ...notes, ...shown.map(exampleView));
  panel.hidden = false;
  panel.scrollTop = 0;
  source.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function closePanel() {
  if (panel.contains(document.activeElement)) opened.focus();
  panel.hidden = true;
  opened?.classList.remove("open");
  opened = null;
}

function openCell(source, row, dtype) {
  const cell = row.cells[dtype];
  const sides = shownSides().filter((side) => cell.marks[side]);
  const notes = sides.map((side) => sideView(side, row, dtype));
  const total = (side) => Object.values(cell.marks[side].counts).reduce((sum, count) => sum + count);
  const cases = counted(Math.max(...sides.map(total)), "case");
  const shown = cell.examples.map(exampleAt).filter((example) => sides.some((side) => example.answers[side]));
  notes.push(element("h3", "", `${counted(shown.length, "example")} from ${cases}`));
  openPanel(source, `${row.name} · ${dtype}`, notes, shown);
}

function sideView(side, row, dtype) {
  const { verdict, counts, standings = {}, suspects } = row.cells[dtype].marks[side];
  const tally = Object.keys(data.verdicts)
    .filter((one) => counts[one])
    .map((one) => element("span", "", verdictMark(one), ` ${number(counts[one])} ${one}`));
  const against = Object.entries(standings).map(([one, count]) => `${number(count)} ${STANDINGS[one]}`);
  const notes = [
    against.length && `Against the baseline: ${against.join(", ")}.`,
    suspects && `Every failing case here also has a dtype that fails more often in this row: ${suspects}.`,
    row.inGraphs[side] &&
      `${row.name} is also in ${counted(row.inGraphs[side], "failing graph")}, of any dtype: see Graphs.`,
  ];
  return element(
    "div",
    "side",
    element("p", "counts", element("b", "", sideName(side)), tally),
    notes.map((note) => note && element("p", "quiet", note)),
    fails(verdict) && commandView(`${data.sides[side].command} ${row.selection} ${dtypes.get(dtype).selection}`),
  );
}

function exampleView(example) {
  const line = (name, ...content) => [element("dt", "", name), element("dd", "", ...content)];
  const lines = [
    example.ops.includes(",") ? line("operators", example.ops) : [],
    ...(example.inputs ?? []).map((input) => line(input.name, inputView(input))),
    example.moreInputs ? line("", `and ${counted(example.moreInputs, "more input")}`) : [],
    example.inputText ? line("inputs", valueView([example.inputText])) : [],
    example.allowed ? line(["allowed", element("small", "", example.at)], valueView(example.allowed)) : [],
    ...shownSides()
      .filter((side) => example.answers[side])
      .map((side) => line(element("b", "", sideName(side)), answerView(example.answers[side], example.allowed))),
  ];
  return element("article", "example", element("h4", "", example.id), element("dl", "", lines.flat()));
}

function answerView({ verdict, value, cause, detail, only, standing, command }, allowed) {
  const remarks = [STANDINGS[standing], cause, only && `only ${only}`].filter(Boolean);
  return [
    element("p", "", verdictMark(verdict), " ", element("b", "", verdict), ...remarks.map((one) => ` · ${one}`)),
    value && element("div", fails(verdict) ? "wrong" : "", valueView(value, allowed)),
    detail && element("p", "quiet", detail),
    command && commandView(command),
  ];
}

function commandView(command) {
  // In boxes, so that a line does not break at an option's hyphen.
  const code = element("code", "", command.split(/( )/).map((word) => (word === " " ? word : element("span", "", word))));
  const copy = element("button", "", "Copy");
  copy.onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command).then(() => (copy.textContent = "Copied"), () => {});
  };
  return element("div", "command", code, copy);
}
