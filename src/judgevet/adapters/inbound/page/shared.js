// Users' text only ever goes into text nodes, so it stays text.

export const $ = selector => document.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function picturesOf(task) {
  return Array.from({length: task.images}, (_, at) =>
    make("img", {src: `picture?key=${task.key}&at=${at}`, alt: `Image ${at + 1} of row ${task.id}`}));
}

export function contentOf(task) {
  const entries = task.fields.flatMap(([name, text]) => [
    make("dt", {hidden: !name, textContent: name || "Text"}),
    make("dd", {dir: "auto", textContent: text}),
  ]);
  return [...picturesOf(task), make("dl", {}, ...entries)];
}

const tab = crypto.randomUUID();

export async function call(action, values = {}) {
  const request = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify({tab, ...values})};
  const response = await fetch(action, request).catch(() => null);
  if (!response || response.status === 404) {
    throw new Error("judgevet has stopped. Every label before this one is saved; run the same command to go on.");
  }
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}
