// Builds the page from elements and text nodes, never from markup, so users' text stays text.

const flat = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// h("a.big", { href }, ...children). The properties are optional; empty children are dropped.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.classList.add(...classes.filter(Boolean));
  element.append(...flat(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...flat(children));

const shown = new WeakMap();

// Redraws only when `state` has changed, so that polling never takes a button from under a click.
export function redraw(element, state, draw) {
  const key = JSON.stringify(state);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  fill(element, draw());
}

// A failure stays until it is clicked away.
export function tell(text, failed = false) {
  const message = h(failed ? ".message.bad" : ".message", { onclick: () => message.remove() }, text);
  document.querySelector("#messages").append(message);
  if (!failed) setTimeout(() => message.remove(), 4000);
  return message;
}

// A double click, or an Enter key that is held down, presses one button once. Its repeats would
// otherwise land on whichever button the first press has put in that place.
export function ignoreRepeatedPresses() {
  const ignore = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && event.target.closest("button") && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);
}

// Keeps `control` disabled until `action` has ended, so that it is not done twice.
async function press(control, action, onFailure) {
  if (control.disabled) return;
  const hadFocus = control === document.activeElement;
  control.disabled = true;
  try {
    await action();
  } catch (error) {
    onFailure(error.message);
  }
  control.disabled = false;
  if (hadFocus && document.activeElement === document.body) control.focus();
}

export function button(label, action, style = "") {
  const control = h(`button.${style}`, { type: "button" }, label);
  control.onclick = () => press(control, action, (message) => tell(message, true));
  return control;
}

export const field = (label, control) => h("label", h("span", label), control);

// Options are values, or pairs of a value and its label.
export function choice(name, options, value) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", { name }, pairs.map(([key, label]) => h("option", { value: key, selected: key === value }, label)));
}

let opened = new AbortController();
export const closeDialog = () => opened.abort();

// Not modal, since that would disable the stop button. `submit` gets the form's values, and a signal
// that aborts when the dialog closes. If it fails, the dialog stays and says why.
export function dialog(title, content, verb, submit) {
  closeDialog();
  const own = (opened = new AbortController());
  const problem = h("p.notice.bad", { hidden: true, role: "alert" });
  const accept = h("button.primary", verb);
  const onsubmit = (event) => {
    event.preventDefault();
    problem.hidden = true;
    press(accept, () => submit(new FormData(form), own.signal).then(() => own.abort()),
      (textContent) => Object.assign(problem, { textContent, hidden: false }));
  };
  const form = h("form.dialog", { onsubmit, role: "dialog", ariaLabel: title }, h("h2", title), content, problem,
    h(".actions", button("Cancel", closeDialog), accept));
  const veil = h(".veil", form);
  veil.addEventListener("keydown", (event) => event.key === "Escape" && closeDialog());
  own.signal.addEventListener("abort", () => veil.remove());
  document.body.append(veil);
  form.elements[0].focus();
}
