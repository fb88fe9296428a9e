// What broke and what was fixed from one release to the next, as `diff --regressions` has it.

function changesView() {
  const terms = searchTerms();
  const shown = data.changes.filter((one) => isUpgradeShown(one.upgrade) && isShown(one) && relevance(one, terms) !== "none");
  const parts = [...data.upgrades.keys()].filter(isUpgradeShown).map((upgrade) => upgradeView(upgrade, shown));
  const nothing = element("p", "empty quiet", "Tick two releases to compare them.");
  return [element("div", "findings", parts.length ? parts : nothing), counted(casesIn(shown), "case")];
}

const casesIn = (cards) => cards.reduce((sum, card) => sum + card.cases.length, 0);

function upgradeView(upgrade, shown) {
  const [older, newer] = data.upgrades[upgrade].map((side) => element("b", "", data.sides[side].name));
  const having = (cards, change) => cards.filter((one) => one.upgrade === upgrade && one.change === change);
  const sections = Object.entries(data.changeMeanings).map(([change, meaning]) => {
    const cards = having(shown, change);
    const heading = element("h2", "", `${change}: ${counted(casesIn(cards), "case")} `, element("span", "quiet", meaning));
    return cards.length && element("section", `change ${change}`, heading, cards.map(cardOf));
  });
  const totals = Object.keys(data.changeMeanings).map((change) => {
    const cases = casesIn(having(data.changes, change));
    return cases && link("chip", { show: `release-${change}` }, `${number(cases)} ${change}`);
  });
  const nothing = totals.some(Boolean) ? "No change fits these filters." : "Nothing broke and nothing was fixed in the cases that both ran.";
  return [
    element("p", "aside chips", element("span", "", "From A, ", older, ", to B, ", newer, "."), totals),
    sections.some(Boolean) ? sections : element("p", "empty quiet", nothing),
  ];
}

function changeWords([upgrade, change, count]) {
  const newer = data.upgrades.length > 1 ? ` in ${data.sides[data.upgrades[upgrade][1]].name}` : "";
  return `${number(count)} ${change}${newer}`;
}
