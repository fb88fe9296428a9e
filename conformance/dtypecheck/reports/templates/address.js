// The view lives in the address after `#`, so that a reload, a link and the Back button all give the same one.

const TABLES = ["ops", "graphs", "invalid"];
const hasTab = (tab) => ["findings", "key"].includes(tab) || data.rows.some((row) => row.table === tab);
const FIRST_TAB = data.findings.length ? "findings" : (TABLES.find(hasTab) ?? "findings");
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

// An operator's whole name means that operator alone; any other word is looked for inside names.
const operators = new Set(data.operators.map((name) => name.toLowerCase()));
function searched() {
  const words = view.find.toLowerCase().split(/[\s,]+/).filter(Boolean);
  const fits = (name, word) => (operators.has(word) ? name === word : name.includes(word));
  return words.length ? (name) => words.some((word) => fits(name.toLowerCase(), word)) : null;
}
