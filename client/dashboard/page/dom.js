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
}

export function button(label, action, style = "") {
  const onclick = async () => {
    try {
      await action();
    } catch (error) {
      tell(error.message, true);
    }
  };
  return h(`button.${style}`, { type: "button", onclick }, label);
}

export const field = (label, control) => h("label", h("span", label), control);

// Options are values, or pairs of a value and its label.
export function choice(name, options, value) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", { name }, pairs.map(([key, label]) => h("option", { value: key, selected: key === value }, label)));
}

export const closeDialog = () => document.querySelector(".veil")?.remove();

// Not modal, since that would disable the stop button. `submit` gets the form's values; if it
// fails, the dialog stays and says why.
export function dialog(title, content, verb, submit) {
  closeDialog();
  const problem = h("p.notice.bad", { hidden: true, role: "alert" });
  const accept = verb && h("button.primary", verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    accept.disabled = true;
    try {
      await submit(new FormData(form));
      veil.remove();
    } catch (error) {
      Object.assign(problem, { textContent: error.message, hidden: false });
      accept.disabled = false;
    }
  };
  const form = h("form.dialog", { onsubmit, role: "dialog", ariaLabel: title }, h("h2", title), content, problem,
    h(".actions", button("Cancel", closeDialog), accept));
  const veil = h(".veil", form);
  veil.addEventListener("keydown", (event) => event.key === "Escape" && closeDialog());
  document.body.append(veil);
  form.elements[0].focus();
}
