// The search. Commas part alternatives, and each word of one alternative must fit.

const operators = new Set(data.operators.map((name) => name.toLowerCase()));
const isVersion = (word) => /^[\w.]+-\d+$/.test(word) && operators.has(word.split("-")[0].split(".").at(-1));

// A comma within a case's id parts nothing.
function searchTerms() {
  const parted = view.find.toLowerCase().replace(/\S+/g, (word) => word.replace(/[/=]/.test(word) ? /,$/ : /,/g, "\n"));
  return parted.split("\n").map((term) => term.split(/\s+/).filter(Boolean)).filter((words) => words.length);
}

const fitsSearch = (terms, fits) => !terms.length || terms.some((words) => words.every(fits));

// An operator's whole name means that operator alone; any other word is looked for inside names.
const fitsName = (name, word) => (operators.has(word) ? name.toLowerCase() === word : name.toLowerCase().includes(word));

// Gather-1 is not Gather-13, and Relu-14 is not PRelu-14.
const hasVersion = (text, word) => new RegExp(`(^|[^a-z])${word.replaceAll(".", "\\.")}(?!\\d)`).test(text);

function textOf(finding) {
  const { ids, title, evidence, verdict, remarks, nodes, messages, cases } = finding;
  return (finding.text ??= [ids, title, evidence, verdict, remarks, nodes, messages, cases].flat().join("\n").toLowerCase());
}

// The name of an operator or a dtype is not looked for in text, where int64 would find uint64.
function fitsText(finding, word) {
  if (operators.has(word) || dtypes.has(word)) return false;
  return isVersion(word) ? hasVersion(textOf(finding), word) : textOf(finding).includes(word);
}

// A pasted message has such names among its words, so it is looked for as a whole.
const hasPhrase = (finding) => /\S\s+\S+\s+\S/.test(view.find) && textOf(finding).includes(view.find.trim().toLowerCase());

const groupOf = (row, word) => row.groups.find((group) => `${word}/`.startsWith(`${group.toLowerCase()}/`));

function fitsCell(row, dtype, word) {
  if (dtypes.has(word)) return word === dtype;
  if (isVersion(word)) return row.groups.some((group) => hasVersion(group.toLowerCase(), word));
  if (groupOf(row, word)) {
    const named = word.split(/[/,=.+-]/).filter((part) => dtypes.has(part));
    return hasCell(row, dtype) && (!named.length || named.includes(dtype));
  }
  if ([row.name, ...row.ops].some((name) => fitsName(name, word))) return true;
  if (!hasCell(row, dtype) || namesRows(word)) return false;
  return (row.cells[dtype].findings ?? []).some((position) => fitsText(data.findings[position], word));
}

// A part of an operator's name, or a case's id, asks for those rows and not for what findings mention.
const naming = new Map();
function namesRows(word) {
  if (!naming.has(word)) naming.set(word, data.rows.some((row) => fitsName(row.name, word) || groupOf(row, word)));
  return naming.get(word);
}
