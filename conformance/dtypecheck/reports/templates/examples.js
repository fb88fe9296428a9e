// One case: its inputs, what the spec allows, and each backend's answer.

const STANDINGS = { new: "new", known: "known", stale: "stale", lost: "no longer supported", unreviewed: "not yet reviewed" };

function exampleView(example) {
  const line = (name, ...content) => [element("dt", "", name), element("dd", "", ...content)];
  const lines = [
    example.nodes && line("model", example.nodes.map((node) => element("code", "node", node))),
    !example.nodes && example.ops.includes(",") && line("operators", example.ops),
    ...(example.inputs ?? []).map((input) => line(input.name, inputView(input))),
    example.moreInputs && line("", `and ${counted(example.moreInputs, "more input")}`),
    example.inputText && line("inputs", element("code", "", example.inputText)),
    example.allowed && line(["allowed", element("small", "", example.at)], valueView(example.allowed)),
    ...shownSides()
      .filter((side) => example.answers[side])
      .map((side) => line(element("b", "", sideName(side)), answerView(example.answers[side], example.allowed))),
  ];
  return element("article", "example", element("h4", "", example.id), element("dl", "", lines));
}

function answerView({ verdict, value, cause, detail, only, standing, command }, allowed) {
  const remarks = [STANDINGS[standing], cause, only && `only ${only}`].filter(Boolean);
  return [
    element("p", "", sign(verdict), " ", element("b", "", verdict), remarks.map((one) => ` · ${one}`)),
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
