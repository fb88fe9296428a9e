// The findings, worst first, each a card that opens in place.

const MOST_LINKED_CELLS = 24;

// Each of `cells` counts one of the finding's failing cases, so the filters agree with the tables.
function relevance(finding, terms) {
  const cells = finding.cells
    .filter(([, dtype]) => !view.dtype || dtype === view.dtype)
    .filter(([, , verdicts]) => !states.has(view.show) || verdicts.includes(view.show));
  const blames = (words) => {
    const asked = words.filter((word) => dtypes.has(word));
    if (!asked.every((word) => cells.some(([, dtype]) => dtype === word))) return false;
    const rows = cells.filter(([, dtype]) => !asked.length || asked.includes(dtype)).map(([row]) => data.rows[row]);
    const names = [...(view.dtype || asked.length ? [] : finding.ops), ...rows.filter((row) => !row.around).map((row) => row.name)];
    return words.every((word) => dtypes.has(word) || names.some((name) => fitsName(name, word)) || fitsText(finding, word));
  };
  if (!cells.length) return "none";
  if (!terms.length || terms.some(blames) || hasPhrase(finding)) return "blamed";
  return fitsSearch(terms, (word) => finding.contains.some((name) => fitsName(name, word))) ? "contains" : "none";
}

const shownCounts = (finding) => finding.counts.filter(([side]) => shownSides().includes(side));

function isShown(finding) {
  if (!shownCounts(finding).length) return false;
  if (view.show === "fails") return fails(finding.verdict);
  if (view.show === "changed") return !finding.known;
  return fitsComparison(finding) ?? true;
}

function findingsView() {
  const terms = searchTerms();
  const shown = data.findings.filter(isShown);
  const [blamed, others] = ["blamed", "contains"].map((kind) => shown.filter((one) => relevance(one, terms) === kind));
  const made = element("div", "findings", blamed.length ? byHarm(blamed) : element("p", "empty quiet", nothingFound(terms)));
  if (others.length && view.dtype) {
    const words = `Look for ${view.find} anywhere in the failing graphs, in every dtype`;
    made.append(element("p", "aside", link("", { dtype: "" }, words)));
  } else if (others.length) {
    made.append(element("h2", "others", `Graphs that contain ${view.find}, where the fault lies elsewhere`), ...others.map(cardOf));
  }
  return [made, counted(blamed.length + (view.dtype ? 0 : others.length), "finding")];
}

function nothingFound(terms) {
  if (!terms.length) return data.findings.length ? "No finding fits these filters." : "Nothing to show: no case failed.";
  const isOfOperators = terms.flat().every((word) => operators.has(word));
  const fits = (row) => Object.keys(row.cells).some((dtype) => fitsSearch(terms, (word) => fitsCell(row, dtype, word)));
  const tab = TABLES.find((table) => data.rows.some((row) => row.table === table && fits(row)));
  return [
    `No finding ${isOfOperators ? "blames" : "matches"} ${view.find}${view.dtype && ` in ${view.dtype}`}. `,
    tab && link("", { tab }, "Show its cells"),
  ];
}

function byHarm(findings) {
  const headingOf = (one) => one && [one.onlyIn && `Only in ${one.onlyIn}`, one.known && "In the baseline", one.harm].filter(Boolean).join(": ");
  return findings.flatMap((one, n) => [
    headingOf(one) !== headingOf(findings[n - 1]) && element("h2", "", headingOf(one)),
    cardOf(one),
  ]);
}

const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? element("code", "", part) : part));

function cardOf(finding) {
  const counts = shownCounts(finding).map(([side, count]) => [data.sides.length > 1 && [sideName(side), ": "], counted(count, "case")]);
  const changes = finding.change ? [] : shownChanges(finding.changes).map((one) => element("b", one[1], changeWords(one)));
  const facts = [finding.verdict, ...counts, ...changes, ...finding.remarks.map(withCode)];
  const summary = element(
    "summary",
    "",
    sign(finding.verdict),
    element(
      "div",
      "",
      element("h3", "", withCode(finding.title)),
      element("p", "evidence", finding.evidence),
      element("p", "facts", facts.map((fact) => fact && element("span", "", fact))),
    ),
    element("code", "quiet", finding.id),
  );
  const card = element("details", finding.known ? "finding known" : "finding", summary);
  const setOpen = (isOpen) => {
    card.open = isOpen;
    // The summary stays in place, since taking it out would take the focus from it.
    summary.nextSibling?.remove();
    if (isOpen) card.append(bodyOf(finding));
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
    element("h5", "", "Run the example again, or shrink it to a script"),
    finding.commands.map(commandView),
    element("details", "cases", element("summary", "", counted(finding.cases.length, "case")), element("pre", "", finding.cases.join("\n"))),
    element("h5", "", "Where it shows"),
    element("p", "chips", links, cells.length > links.length && `and ${cells.length - links.length} more`),
  );
}
