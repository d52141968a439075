// The screens, the progress and the keys.
import {Row} from "./row.js";
import {showSetup} from "./setup.js";
import {$, call, make, picturesOf} from "./shared.js";

const ADVICE = {
  teach: "These are the rows that the model learns most from. Skip any that you cannot decide.",
  check: "Random rows now test the frozen model, whose answers are hidden. A skipped row counts against it.",
};
const WISHES = {teach: ["check"], check: ["teach", "done"], done: ["teach"]};
const percent = share => `${Math.round(share * 100)}%`;

let setup, wording, status, row, screen, task, isCorrecting = false;
const answers = [];  // this tab's, for undo
const isBusy = () => $("main").ariaBusy === "true";

// One action at a time, so that a key is never taken for a row that has not been shown.
async function act(action) {
  if (isBusy()) return;
  $("main").ariaBusy = true;
  try {
    await action();
    $("#error").textContent = status?.failure ?? "";
  } catch (error) {
    $("#error").textContent = error.message;
  } finally {
    $("main").ariaBusy = false;
  }
}

function open(name) {
  screen = name;
  for (const each of ["rows", "waiting", "done", "earlier", "setup"]) $(`#${each}`).hidden = each !== name;
  for (const each of ["#progress", "footer", "nav"]) $(each).hidden = !status.has_goal;
}

function showStatus(reply) {
  status = reply;
  const {stage, labelled, pass_share: share, aim, labels_needed: needed, notes} = reply.progress;
  for (const item of $("#stages").children) item.ariaCurrent = item.dataset.stage === stage ? "step" : null;
  for (const button of document.querySelectorAll("[data-wish]")) button.hidden = !WISHES[stage].includes(button.dataset.wish);
  $("#labelled").textContent = labelled.toLocaleString();
  $("#share").textContent = share === null ? "–" : percent(share);
  $("#share-words").textContent = (stage === "teach" ? "of rows would pass" : "of rows certified to pass") + (aim ? `, aim ${percent(aim)}` : "");
  $("#needed").textContent = needed === null ? "–" : needed ? `~${Number(needed.toPrecision(2)).toLocaleString()}` : "0";
  $("#bar-fill").style.width = percent(share ?? 0);
  $("#bar-aim").style.left = percent(aim ?? 0);
  $("#bar-aim").hidden = !aim;
  $("#activity").textContent = reply.activity ? `${reply.activity}…` : "";
  $("#advice").textContent = ADVICE[stage] ?? "";
  $("#undo").disabled = !answers.length;
  if ($("#notes").textContent !== notes.join("")) $("#notes").replaceChildren(...notes.map(note => make("p", {textContent: note})));
  if (reply.failure) $("#error").textContent = reply.failure;
}

async function show(reply, isCorrection = false) {
  if (reply.wording !== wording || !setup) {
    [setup, wording] = [await call("setup"), reply.wording];
    row = new Row(setup.questions, answer);
  }
  showStatus(reply);
  [task, isCorrecting] = [reply.task, false];
  if (!reply.has_goal) return openSetup();
  if (task) {
    open("rows");
    row.show(task, isCorrection);
  } else if (reply.progress.stage === "done") {
    $("#gate").textContent = setup.output;
    $("#command").textContent = `judgevet --gate ${/^[\w./-]+$/.test(setup.output) ? setup.output : JSON.stringify(setup.output)} --state-file FILE`;
    open("done");
  } else {
    $("#waiting").textContent = reply.progress.is_stuck ? "There are no more rows to label." : "Choosing the next rows…";
    open("waiting");
  }
}

const next = () => act(async () => show(await call("next")));

function answer(about, labels) {
  act(async () => {
    const wasCorrecting = isCorrecting, reply = await call("answer", {key: about.key, labels});
    answers.push(reply.number);
    await show(reply);
    if (wasCorrecting) await openEarlier();
  });
}

function undo() {
  if (screen === "rows" && row.stepBack()) return;
  if (answers.length) act(async () => {
    const reply = await call("undo", {number: answers.at(-1)});
    answers.pop();
    await show(reply, true);
  });
}

function openSetup() {
  showSetup(setup, (questions, passing) => act(async () => show(await call("ask", {questions, passing}))));
  open("setup");
}

async function openEarlier() {
  const search = $("#search").value, {rows} = await call("earlier", {search});
  if (search !== $("#search").value) return;
  const inWords = labels => setup.questions.filter(question => question.id in labels)
    .map(question => question.options.find(([value]) => value === labels[question.id])?.[1]).join("; ");
  const items = rows.map(({task, skipped, reworded, doubt}) => {
    const hint = inWords(doubt) ? `The model would say: ${inWords(doubt)}` : reworded && "The question has changed since";
    const text = make("span", {className: "text"}, ...picturesOf(task), task.fields.map(([, text]) => text).join(" · ").slice(0, 400));
    const labels = make("span", {}, skipped ? "Skipped" : inWords(task.labels), hint && make("small", {textContent: hint}));
    const correct = async () => {
      await show({...status, task}, true);
      isCorrecting = true;
    };
    return make("li", {}, make("button", {type: "button", onclick: correct}, text, labels));
  });
  $("#found").replaceChildren(...(items.length ? items : [make("li", {textContent: "No label matches."})]));
  open("earlier");
  $("#search").focus();
}

async function poll() {
  const stage = status.progress.stage, reply = await call("status");
  if (isBusy()) return;
  showStatus(reply);
  // A row that is on the screen stays there, so that no key lands on one that the person has not read.
  if (screen === "waiting" || (reply.progress.stage !== stage && (screen === "done" || reply.progress.stage === "done"))) next();
}

addEventListener("keydown", event => {
  if (event.altKey && event.code === "KeyE" && status.has_goal) {
    event.preventDefault();
    return act(openEarlier);
  }
  if (event.key === "Escape" && (screen !== "rows" || isCorrecting)) return next();
  if (screen !== "rows" || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("#content") || (event.key === "Enter" && event.target.closest("button"))) return;
  const turn = !row.active.filter.value && {ArrowLeft: undo, ArrowRight: () => answer(task, null)}[event.key];
  // A key that is held down, or pressed before the next row shows, must not label it.
  const isEarly = isBusy() || (event.repeat && (turn || event.key === "Enter" || /^\d$/.test(event.key)));
  if (turn && !isEarly) turn();
  if (isEarly || turn || row.active.press(event.key)) event.preventDefault();
});
$("#undo").onclick = undo;
$("#skip").onclick = () => answer(task, null);
$("#to-rows").onclick = next;
$("#to-earlier").onclick = () => act(openEarlier);
$("#to-setup").onclick = openSetup;
$("#search").oninput = () => openEarlier().catch(error => { $("#error").textContent = error.message; });
for (const button of document.querySelectorAll("[data-wish]")) {
  button.onclick = () => act(async () => {
    showStatus(await call("wish", {stage: button.dataset.wish}));
    if (screen === "rows") row.activate(row.active);
  });
}
await next();
setInterval(() => poll().catch(error => { $("#error").textContent = error.message; }), 500);
