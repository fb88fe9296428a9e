// The findings, worst first, each a card that opens in place.

const MOST_LINKED_CELLS = 24;

// Each of `cells` counts one of the finding's failing cases, so the filters agree with the tables.
function relevance(finding, isSearched) {
  const cells = finding.cells
    .filter(([, dtype]) => !view.dtype || dtype === view.dtype)
    .filter(([, , verdicts]) => !states.has(view.show) || verdicts.includes(view.show));
  if (!cells.length) return "none";
  if (!isSearched || isSearched(finding.id)) return "blamed";
  const rows = cells.map(([row]) => data.rows[row]);
  const isBlamed = view.dtype
    ? rows.some((row) => !row.around && isSearched(row.name))
    : [...finding.ops, ...rows.filter((row) => !row.around).map((row) => row.name)].some(isSearched);
  return isBlamed ? "blamed" : finding.contains.some(isSearched) ? "contains" : "none";
}

function isShown(finding) {
  if (!shownSides().includes(finding.side)) return false;
  if (view.show === "fails") return fails(finding.verdict);
  if (view.show === "changed") return !finding.known;
  if (view.show !== "differs") return true;
  const { answers } = exampleAt(finding.example);
  return shownSides().some((side) => answers[side] && answers[side].verdict !== finding.verdict);
}

function findingsView() {
  const isSearched = searched();
  const shown = data.findings.filter(isShown);
  const [blamed, others] = ["blamed", "contains"].map((kind) => shown.filter((one) => relevance(one, isSearched) === kind));
  const made = element("div", "findings", blamed.length ? byHarm(blamed) : element("p", "empty quiet", nothingFound()));
  if (others.length && view.dtype) {
    const words = `Look for ${view.find} anywhere in the failing graphs, in every dtype`;
    made.append(element("p", "aside", link("", { dtype: "" }, words)));
  } else if (others.length) {
    made.append(element("h2", "others", `Graphs that contain ${view.find}, where the fault lies elsewhere`), ...others.map(cardOf));
  }
  return [made, counted(blamed.length + (view.dtype ? 0 : others.length), "finding")];
}

function nothingFound() {
  if (!data.findings.length) return "Nothing to show: no case failed.";
  return view.find ? `No finding blames ${view.find}${view.dtype && ` in ${view.dtype}`}.` : "No finding fits these filters.";
}

function byHarm(findings) {
  const headingOf = (one) => one && (one.known ? `In the baseline: ${one.harm}` : one.harm);
  return findings.flatMap((one, n) => [
    headingOf(one) !== headingOf(findings[n - 1]) && element("h2", "", headingOf(one)),
    cardOf(one),
  ]);
}

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", "", part) : part));

function cardOf(finding) {
  const facts = [data.sides.length > 1 && sideName(finding.side), finding.verdict, counted(finding.count, "case"), ...finding.remarks.map(withCode)];
  const summary = element(
    "summary",
    "",
    sign(finding.verdict),
    element(
      "div",
      "",
      element("h3", "", finding.title),
      element("p", "evidence", finding.evidence),
      element("p", "facts", facts.map((fact) => fact && element("span", "", fact))),
    ),
    element("code", "quiet", finding.id),
  );
  const card = element("details", finding.known ? "finding known" : "finding", summary);
  const setOpen = (isOpen) => {
    card.open = isOpen;
    card.replaceChildren(summary, ...(isOpen ? [bodyOf(finding)] : []));
  };
  summary.onclick = (event) => {
    event.preventDefault();
    setOpen(!card.open);
    const others = listIn("finding").filter((key) => key !== finding.key);
    remember({ finding: [...others, ...(card.open ? [finding.key] : [])].join(",") });
  };
  card.dataset.key = finding.key;
  setOpen(listIn("finding").includes(finding.key));
  return card;
}

function bodyOf(finding) {
  const cells = finding.cells.map(([row, dtype]) => [data.rows[row], dtype]);
  const links = cells.slice(0, MOST_LINKED_CELLS).map(([row, dtype]) => {
    return link("chip", only({ tab: row.table, cell: cellKey(row, dtype) }), cellName(row, dtype));
  });
  return element(
    "div",
    "body",
    element("p", "quiet", states.get(finding.verdict).meaning),
    exampleView(exampleAt(finding.example)),
    element("h5", "", "List its cases, or shrink it to a script"),
    finding.commands.map(commandView),
    element("h5", "", "Where it shows"),
    element("p", "chips", links, cells.length > links.length && `and ${cells.length - links.length} more`),
  );
}
