// A value is [text, dtype, ...bit patterns in hex]. Only the text is always there.

function binary(hex, dtype) {
  const width = dtypes.get(dtype).fields.reduce((sum, field) => sum + field);
  return BigInt(`0x${hex}`).toString(2).padStart(width, "0");
}

const hexText = ([, dtype, ...patterns]) =>
  patterns.map((hex) => `0x${hex.padStart(Math.ceil(binary(hex, dtype).length / 4), "0")}`).join(" ");

// Sign, exponent and mantissa apart, with the bits that differ from `wanted` marked.
function bitsLine(hex, dtype, wanted) {
  const bits = binary(hex, dtype);
  const others = wanted === undefined ? bits : binary(wanted, dtype);
  const [sign, exponent, rest] = dtypes.get(dtype).fields;
  const widths = exponent ? [sign, exponent, rest] : Array(Math.ceil(rest / 8)).fill(8);
  let start = 0;
  const fields = widths.filter(Boolean).map((width) => {
    const field = [...bits.slice(start, start + width)];
    const shown = field.map((bit, n) => (bit === others[start + n] ? bit : element("mark", "", bit)));
    start += width;
    return element("span", "", shown);
  });
  return element("div", "bits", fields);
}

function valueView(value, wanted = []) {
  const [text, dtype, ...patterns] = value;
  const lines = patterns.map((hex, n) => bitsLine(hex, dtype, wanted[1] === dtype ? wanted[2 + n] : undefined));
  const beside = element("span", "quiet", dtype && ` ${dtype} ${hexText(value)}`);
  return element("div", "value", element("b", "", text), beside, lines);
}

function inputView({ type, elements, more, lines }) {
  if (lines) {
    const whole = element("div", "value", element("span", "quiet", type), element("pre", "whole", lines.join("\n")));
    return [whole, elements.map((one) => valueView(one))];
  }
  if (elements.length === 1 && !more) return valueView(elements[0]);
  const items = elements.map((one) => element("span", "", one[0], element("small", "quiet", hexText(one))));
  const rest = more && element("span", "quiet", `and ${number(more)} more`);
  return element("div", "value", element("span", "quiet", type), element("div", "elements", items, rest));
}
