// The view lives in the address after `#`, so that a reload, a link and the Back button all give the same one.

const TABLES = ["ops", "graphs", "invalid"];
const CARDS = ["changes", "findings"];
const hasTab = (tab) =>
  ["findings", "key"].includes(tab) || (tab === "changes" ? data.upgrades.length > 0 : data.rows.some((row) => row.table === tab));
const FIRST_TAB = CARDS.find((tab) => data[tab].length) ?? TABLES.find(hasTab) ?? "findings";
const DEFAULTS = { tab: FIRST_TAB, find: "", dtype: "", show: "", hide: "", cell: "", finding: "" };
let view = { ...DEFAULTS };

// What this page does not have, as in a link made for another run, is ignored.
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  view = Object.fromEntries(Object.entries(DEFAULTS).map(([key, usual]) => [key, given.get(key) ?? usual]));
  if (!hasTab(view.tab)) view.tab = FIRST_TAB;
  for (const key of ["dtype", "show"]) {
    if (![...byId(key).options].some((option) => option.value === view[key])) view[key] = "";
  }
}

function addressOf(changes) {
  const pairs = Object.entries({ ...view, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(pairs)}`.replace(/%2C/g, ",").replace(/%2F/g, "/");
}

function remember(changes) {
  Object.assign(view, changes);
  history.replaceState(null, "", addressOf({}));
}

function link(className, changes, ...children) {
  return Object.assign(element("a", className, ...children), { href: addressOf(changes) });
}

// Changes that lead to one thing, whatever the filters were.
const only = (changes) => ({ ...DEFAULTS, hide: view.hide, ...changes });
const listIn = (key) => view[key].split(",").filter(Boolean);
const shownSides = () => [...data.sides.keys()].filter((side) => !listIn("hide").includes(`${side + 1}`));
const isUpgradeShown = (upgrade) => data.upgrades[upgrade].every((side) => shownSides().includes(side));
const shownChanges = (changes = []) => changes.filter(([upgrade]) => isUpgradeShown(upgrade));

// Tells whether a card or a cell fits a filter that compares backends. It gives null for any other filter.
function fitsComparison({ differences = [], changes }) {
  if (view.show.startsWith("release-")) return shownChanges(changes).some(([, change]) => view.show === `release-${change}`);
  if (view.show !== "differs") return null;
  return differences.some((verdicts) => new Set(shownSides().map((side) => verdicts[side]).filter(Boolean)).size > 1);
}
