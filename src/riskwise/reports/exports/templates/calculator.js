"use strict";
// The model is a list of nodes, each an operation on earlier ones. NaN stands for no value.
const model = JSON.parse(document.getElementById("model").textContent);

const finite = (x) => (Number.isFinite(x) ? x : NaN);
const test = (holds) => [([x, y]) => (Number.isNaN(x) || Number.isNaN(y) ? NaN : +holds(x, y))];
const times = (values) => values.reduce((x, y) => x * y, 1);
const chosen = (x) => {
  const place = x.findIndex((value, k) => k % 2 === 0 && k < x.length - 1 && value);
  return place < 0 ? x.length - 1 : place + 1;
};
// Each operation's value, and its derivative in argument k where it has one.
const OPERATIONS = {
  sum: [(x) => x.reduce((a, b) => a + b), () => 1],
  product: [times, (x, k) => times(x.filter((_, other) => other !== k))],
  "/": [([x, y]) => x / y, ([, y], k, value) => (k ? -value / y : 1 / y)],
  power: [
    ([x, y]) => (Number.isNaN(x) ? NaN : x ** y),
    ([x, y], k, value) => (x === 0 ? 0 : value * (k ? Math.log(x) : y / x)),
  ],
  exp: [([x]) => Math.exp(x), (x, k, value) => value],
  decay: [([x]) => Math.exp(-x), (x, k, value) => -value],
  log: [([x]) => Math.log(x), ([x]) => 1 / x],
  abs: [([x]) => Math.abs(x), ([x]) => Math.sign(x)],
  min: [(x) => Math.min(...x), (x, k, value) => +(k === x.indexOf(value))],
  max: [(x) => Math.max(...x), (x, k, value) => +(k === x.indexOf(value))],
  case: [(x) => x[chosen(x)], (x, k) => +(k === chosen(x))],
  bounded: [([x]) => (Math.abs(x) <= 1e30 ? x : NaN), () => 1],
  fixed: [([x]) => x],
  known: [([x]) => +!Number.isNaN(x)],
  all: [(x) => +x.every(Boolean)],
  gap: [() => NaN],
  "<": test((x, y) => x < y),
  "<=": test((x, y) => x <= y),
  ">": test((x, y) => x > y),
  ">=": test((x, y) => x >= y),
  "==": test((x, y) => x === y),
  "!=": test((x, y) => x !== y),
};

const nodes = model.nodes.map(([op, ...args]) => {
  const [value, derivative] = OPERATIONS[op] ?? [];
  return { op, args, value, derivative, x: args.map(() => NaN) };
});

// Each node keeps its arguments' values in x, for the derivatives.
function evaluate(answers, time) {
  const values = new Float64Array(nodes.length);
  nodes.forEach(({ op, args, value, x }, place) => {
    if (value) {
      for (let k = 0; k < args.length; k++) x[k] = values[args[k]];
      values[place] = finite(value(x));
    } else if (op === "number" || op === "estimate") values[place] = args[0];
    else if (op === "time") values[place] = time;
    else if (op === "se") values[place] = standardError(args[0], values);
    else values[place] = answers[args[0]][op];
  });
  return values;
}

// By the delta method. Derivatives pass back from the root to the estimates.
function standardError(root, values) {
  if (Number.isNaN(values[root])) return NaN;
  const slopes = new Float64Array(root + 1);
  const gradients = new Map();
  let variance = 0;
  slopes[root] = 1;
  for (let place = root; place >= 0; place--) {
    const slope = slopes[place];
    if (!slope) continue;
    const { op, args, derivative, x } = nodes[place];
    if (op === "estimate") {
      const [, noise, block, first, loads] = args;
      const covariance = model.covariances[block];
      if (!gradients.has(covariance)) gradients.set(covariance, new Float64Array(covariance.length));
      loads.forEach((load, k) => load && (gradients.get(covariance)[first + k] += slope * load));
      variance += slope * slope * noise;
    } else if (derivative) {
      args.forEach((from, k) => (slopes[from] += slope * derivative(x, k, values[place])));
    }
  }
  for (const [triangle, g] of gradients) {
    triangle.forEach((row, i) => row.forEach((c, j) => (variance += (i === j ? 1 : 2) * c * g[i] * g[j])));
  }
  return Math.sqrt(Math.max(variance, 0));
}

// The form.

const byId = (id) => document.getElementById(id);
const form = document.querySelector("form");
const questions = [...document.querySelectorAll(".question")];

function typed(text) {
  text = text.replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    return { problem: `The comma could mean either. Write ${text.replace(",", ".")} or ${text.replace(",", "")}.` };
  }
  const input = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(text) ? +text.replace(",", ".") : NaN;
  return Math.abs(input) <= 1e30 ? { input } : { problem: "Write a number, such as 12 or 12.5." };
}

function answerTo(question) {
  const [box, units] = question.querySelectorAll("input, select");
  const text = box.value.trim();
  const answer = { box, input: NaN, blank: +!text, unit: units ? units.selectedIndex : 0 };
  if (answer.blank) return answer;
  return { ...answer, ...(box.options ? { input: +box.selectedOptions[0].dataset.number } : typed(text)) };
}

function update() {
  const answers = questions.map(answerTo);
  const values = evaluate(answers, model.times.find((one) => one.main).time);
  const figuresIn = (own, one) => one.figures.map((place) => own[place]);
  const figures = figuresIn(values, model.times.find((one) => one.main));
  const lacking = answers.filter((answer) => answer.blank && answer.box.required).length;
  let reason = "";
  for (const { role, holds, message, questions: places } of model.checks) {
    const own = places.map((place) => answers[place]);
    if (values[holds] || own.some((answer) => answer.blank || answer.problem)) continue;
    if (role === "caution") own[0].doubt = message;
    else if (role === "reason" && !Number.isNaN(figures[0])) continue;
    else if (own.length) own[0].problem = message;
    else reason ||= message;
  }
  answers.forEach(({ box, problem, doubt }, place) => {
    questions[place].classList.toggle("wrong", !!problem);
    questions[place].classList.toggle("doubtful", !problem && !!doubt);
    questions[place].querySelector(".note").textContent = problem || doubt || "";
    box.setAttribute("aria-invalid", !!problem);
  });

  const named = (key) => questions.filter((_, k) => answers[k][key]).map((q) => q.dataset.label).join("; ");
  let waiting = "";
  if (named("problem")) waiting = `No risk can be given. See the note on: ${named("problem")}.`;
  else if (lacking) waiting = `Give ${lacking} more answer${lacking > 1 ? "s" : ""} to see the risk.`;
  else if (Number.isNaN(figures[0])) waiting = `No risk can be given. ${reason || "The values are too extreme."}`;
  byId("waiting").textContent = waiting;
  byId("details").hidden = !!waiting;
  byId("caution").hidden = !!waiting || !named("doubt");
  byId("caution").textContent = byId("caution").hidden
    ? ""
    : `Take care: this risk is extrapolated. Outside the model's range: ${named("doubt")}.`;
  showRisk(waiting ? [] : figures);
  if (!waiting && byId("curve")) {
    showCourse(model.times.map((one) => [one.shown, ...figuresIn(evaluate(answers, one.time), one)]));
  }
}

// The result.

const percent = (x) => (x < 0.0005 ? "<0.1%" : x >= 0.9995 ? ">99.9%" : `${(100 * x).toFixed(1)}%`);
const between = (lower, upper) => (lower <= upper ? `${percent(lower)} to ${percent(upper)}` : "");

function showRisk([risk, lower, upper]) {
  const count = Math.round(100 * risk);
  byId("risk").textContent = risk === undefined ? "" : percent(risk);
  byId("risk").dataset.figures = [risk, lower, upper].filter((x) => x !== undefined).join(" ");
  byId("interval").textContent = between(lower, upper) && `95% interval ${between(lower, upper)}`;
  byId("count").textContent =
    count === 0 ? "fewer than 1 is" : count === 100 ? "nearly all are" : `about ${count} ${count > 1 ? "are" : "is"}`;
  byId("people").querySelectorAll("use").forEach((one, k) => one.classList.toggle("event", k < count));
}

function showCourse(points) {
  points = points.filter(([, risk]) => risk >= 0);
  byId("times").replaceChildren();
  for (const [time, risk, ...limits] of points) {
    const row = byId("times").insertRow();
    const cells = [time, percent(risk), ...(limits.length ? [between(...limits)] : [])];
    cells.forEach((text) => (row.insertCell().textContent = text));
  }

  const curve = byId("curve");
  const draw = (tag, attributes, text = "") => {
    const shape = curve.appendChild(document.createElementNS(curve.namespaceURI, tag));
    Object.entries(attributes).forEach(([name, value]) => shape.setAttribute(name, value));
    shape.textContent = text;
  };
  const highest = 100 * Math.max(...points.flatMap(([, ...figures]) => figures.filter((x) => x >= 0)));
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 25].find((size) => highest <= 4 * size);
  const steps = Math.max(Math.ceil(highest / step), 1);
  const x = (time) => 52 + (330 * time) / points.at(-1)[0];
  const y = (risk) => 156 - (146 * 100 * risk) / (steps * step);
  const path = (some, k) => some.map((point) => `${x(point[0])},${y(point[k])}`).join(" ");
  curve.replaceChildren();
  for (let k = 0; k <= steps; k++) {
    const height = y((k * step) / 100);
    draw("line", { class: "grid", x1: x(0), x2: 382, y1: height, y2: height });
    draw("text", { class: "left", x: 45, y: height + 5 }, `${+(k * step).toFixed(1)}%`);
  }
  const labelled = [0, ...points.map(([time]) => time)].filter(
    (time, k) => k === points.length || ((points.length < 7 || k % 2 === 0) && x(time) < 345),
  );
  labelled.forEach((time) => draw("text", { x: x(time), y: 176 }, +time.toPrecision(4)));
  draw("text", { x: 217, y: 196 }, curve.dataset.unit);

  const line = model.fromStart ? [[0, 0, 0, 0], ...points] : points;
  if (points.every(([, , lower, upper]) => lower <= upper)) {
    draw("polygon", { class: "band", points: `${path(line, 2)} ${path([...line].reverse(), 3)}` });
  }
  draw("polyline", { class: "line", points: path(line, 1) });
  (model.fromStart ? points.slice(-1) : points).forEach(([time, risk]) =>
    draw("circle", { cx: x(time), cy: y(risk), r: 4.5 }),
  );
}

form.addEventListener("input", update);
form.addEventListener("change", update);
form.addEventListener("reset", () => setTimeout(update));
form.addEventListener("submit", (event) => event.preventDefault());
byId("print").addEventListener("click", () => print());
addEventListener("pageshow", update);
update();
