// Writing the questions, and saying which answers should pass.
import {$, contentOf, make} from "./shared.js";

const TYPES = [["choice", "One of several labels"], ["noul", "Yes or no"], ["score", "A place on a scale"]];
const labelled = (text, control) => make("label", {}, text, control);
const choices = pairs => pairs.map(([value, text]) => make("option", {value, textContent: text}));

export function showSetup({questions, samples, fixed}, submit) {
  const drafts = [];
  const add = question => {
    drafts.push(new Draft(question ?? {id: "", type: "choice", instructions: "", options: []}, drafts.length, fixed));
    $("#drafts").replaceChildren(...drafts.map(draft => draft.element));
  };
  for (const question of questions.length ? questions : [null]) add(question);
  $("#add").hidden = fixed.questions;
  $("#add").onclick = () => add();
  $("#samples").replaceChildren(...samples.map(task => make("div", {tabIndex: 0}, ...contentOf(task))));
  $("#setup form").onsubmit = event => {
    event.preventDefault();
    const kept = drafts.filter(draft => fixed.questions || draft.instructions.value.trim());
    const byId = read => Object.fromEntries(kept.map(draft => [draft.id.value.trim(), read(draft)]));
    submit(byId(draft => draft.question()), byId(draft => draft.passing()));
  };
}

class Draft {
  constructor(question, position, fixed) {
    const lines = question.options.map(([, name, description]) => description ? `${name}: ${description}` : name);
    const disabled = fixed.questions;
    this.instructions = make("input", {value: question.instructions, required: !position, disabled, dir: "auto"});
    this.id = make("input", {value: question.id || `question${position + 1}`, required: true, disabled});
    this.type = make("select", {disabled, onchange: () => this.draw()}, ...choices(TYPES));
    this.type.value = question.type;
    this.lines = make("textarea", {rows: 5, disabled, dir: "auto", oninput: () => this.draw()});
    this.lines.value = question.type === "noul" ? "" : lines.join("\n");
    this.linesTitle = make("span");
    this.passes = make("select", {required: true});
    this.isPolicyFixed = fixed.policy;
    this.element = make(
      "fieldset", {}, make("legend", {textContent: `Question ${position + 1}`}),
      labelled("The question, such as “Which team should handle this?”", this.instructions),
      labelled("Its answer is", this.type),
      labelled(this.linesTitle, this.lines),
      labelled("A row should pass when the answer is", this.passes),
      labelled("A short name, for files and columns", this.id),
    );
    this.draw();
  }

  get names() {
    return this.lines.value.split("\n").map(line => line.trim()).filter(Boolean);
  }

  draw() {
    const type = this.type.value, last = this.names.length - 1;
    this.lines.parentElement.hidden = type === "noul";
    this.linesTitle.textContent = type === "score" ? "The levels, one on each line, lowest first"
      : "The labels, one on each line. A description may follow a colon";
    const ranges = this.names.flatMap((name, level) => [
      ...(level ? [[[level, last], `${name}, or higher`]] : []),
      ...(level < last ? [[[0, level], `${name}, or lower`]] : []),
    ]);
    const ways = (type === "noul" ? [[true, "yes"], [false, "no"]] : ranges).map(([way, text]) => [JSON.stringify(way), text]);
    this.passes.replaceChildren(...choices([["", "Choose"], ...ways]));
    this.passes.disabled = this.passes.parentElement.hidden = type === "choice" || this.isPolicyFixed;
  }

  question() {
    const described = this.names.map(line => line.split(/:\s+(.*)/s)).map(([name, text]) => [name, text || null]);
    const criteria = {choice: Object.fromEntries(described), score: this.names}[this.type.value];
    return {type: this.type.value, instructions: this.instructions.value.trim(), criteria};
  }

  passing() {
    return this.passes.disabled ? null : JSON.parse(this.passes.value);
  }
}
