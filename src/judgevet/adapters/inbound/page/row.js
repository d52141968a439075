// One row and its questions. Once each question has a label, `submit` is given them all.
import {$, contentOf, make} from "./shared.js";

const DIGITS = "1234567890";
const fold = text => text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

export class Row {
  constructor(questions, submit) {
    this.submit = submit;
    this.boxes = questions.map((question, position) => new Box(question, position, this));
    $("#questions").replaceChildren(...this.boxes.map(box => box.element));
  }

  // In a correction every question is asked again. Otherwise only those that lack a label are.
  show(task, isCorrection) {
    this.task = task;
    $("#row-id").textContent = `${isCorrection ? "Correcting row" : "Row"} ${task.id}`;
    $("#content").replaceChildren(...contentOf(task));
    $("#content").scrollTop = 0;
    for (const box of this.boxes) box.reset(task, isCorrection);
    this.advance();
  }

  advance() {
    const open = this.boxes.find(box => box.label === undefined);
    if (open) return this.activate(open);
    this.submit(this.task, Object.fromEntries(this.boxes.map(box => [box.question.id, box.label])));
  }

  activate(active) {
    this.active = active;
    for (const box of this.boxes) box.element.classList.toggle("active", box === active);
    // On a phone, focus would bring up the keyboard over the row.
    if (!matchMedia("(pointer: coarse)").matches) active.filter.focus({preventScroll: true});
  }

  // False if no question of this row has been answered yet.
  stepBack() {
    const previous = this.boxes[this.boxes.indexOf(this.active) - 1];
    if (!previous) return false;
    previous.label = undefined;
    previous.draw();
    this.activate(previous);
    return true;
  }
}

class Box {
  constructor(question, position, row) {
    Object.assign(this, {question, row});
    const title = question.instructions || question.id;
    this.filter = make("input", {id: `filter-${position}`, autocomplete: "off", placeholder: "Press a digit, or type to search"});
    this.filter.ariaLabel = `Find an answer to: ${title}`;
    this.filter.oninput = () => this.narrow();
    this.filter.onfocus = () => row.active === this || row.activate(this);
    this.list = make("div", {className: "options"});
    this.element = make("fieldset", {}, make("legend", {dir: "auto", textContent: title}), this.filter, this.list);
    this.options = question.options.map(([value, name, description]) => {
      const [digit, tag] = [make("kbd"), make("small", {className: "tag"})];
      const words = make("span", {dir: "auto"}, name, " ", make("small", {textContent: description}));
      const button = make("button", {type: "button", onclick: () => this.pick(value)}, digit, words, tag);
      return {value, name: fold(name), words: fold(`${name} ${description}`), button, digit, tag};
    });
    // A label that starts with a digit has to be typed, unless it can be reached by one.
    this.takesDigits = this.options.length <= DIGITS.length || !this.options.some(option => /^\d/.test(option.name));
  }

  reset(task, isCorrection) {
    const [had, suggested] = [task.labels, task.suggestions].map(labels => new Map(Object.entries(labels)).get(this.question.id));
    this.label = isCorrection ? undefined : had;
    this.offered = had ?? suggested;
    this.offer = had === undefined ? "suggested" : "as labelled";
    this.filter.value = "";
    this.narrow();
  }

  narrow() {
    const typed = fold(this.filter.value).trim();
    const matching = this.options.filter(option => typed.split(/\s+/).every(word => option.words.includes(word)));
    const rank = option => !typed ? +(matching.length > DIGITS.length && option.value !== this.offered)
      : option.name === typed ? 0 : option.name.startsWith(typed) ? 1 : option.name.includes(typed) ? 2 : 3;
    this.shown = matching.sort((one, other) => rank(one) - rank(other));
    this.marked = typed ? 0 : this.shown.findIndex(option => option.value === this.offered);
    this.list.replaceChildren(...this.shown.map(option => option.button));
    this.list.scrollTop = 0;
    this.draw();
  }

  draw() {
    this.shown.forEach((option, at) => {
      option.digit.textContent = DIGITS[at] ?? "";
      option.digit.hidden = at >= DIGITS.length || !this.takesDigits || Boolean(this.filter.value);
      option.tag.textContent = [option.value === this.offered && this.offer, at === this.marked && "Enter"].filter(Boolean).join(" · ");
      option.button.classList.toggle("marked", at === this.marked);
      option.button.ariaPressed = option.value === this.label;
      option.button.tabIndex = at === Math.max(0, this.marked) ? 0 : -1;
    });
  }

  pick(value) {
    this.label = value;
    this.draw();
    this.row.advance();
  }

  // True if the key was one of its own.
  press(key) {
    const step = {ArrowDown: 1, ArrowUp: -1}[key];
    const isDigit = key.length === 1 && DIGITS.includes(key) && this.takesDigits && !this.filter.value;
    if (step) {
      this.marked = Math.min(Math.max(this.marked + step, 0), this.shown.length - 1);
      this.draw();
      this.shown[this.marked]?.button.scrollIntoView({block: "nearest"});
    } else if (key === "Enter" || isDigit) {
      const option = this.shown[isDigit ? DIGITS.indexOf(key) : this.marked];
      if (option) this.pick(option.value);
    }
    return Boolean(step) || key === "Enter" || isDigit;
  }
}
