// Every page works without this. It sends forms in place, takes dropped files, copies text and follows a task.
// It writes only text into the page, and the content security policy holds it to that.
"use strict";

/**
 * @param {HTMLFormElement} form
 * @param {string} message
 * @param {string | null} param The field at fault.
 * @returns {void}
 */
function showProblem(form, message, param) {
  const problem = form.querySelector(".problem");
  const isAtFault = (control) => control.type !== "hidden" && param && [control.name, control.dataset.param].includes(param);
  const control = [...form.elements].find(isAtFault);
  const label = control?.dataset.param && control.labels[0].firstElementChild.textContent.replace(" *", "");
  problem.textContent = label ? message.replace(param, () => label) : message;
  problem.hidden = false;
  control?.setAttribute("aria-invalid", "true");
  control?.closest("details")?.setAttribute("open", "");
  control?.focus();
  problem.scrollIntoView({ block: "nearest" });
}

/**
 * @param {SubmitEvent} event
 * @returns {Promise<void>}
 */
async function send(event) {
  const form = event.target;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  // A second click must not pay for a second task.
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  form.querySelector(".problem").hidden = true;
  form.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
  try {
    const request = { method: "POST", body: new FormData(form, event.submitter), headers: { Accept: "application/json" } };
    const reply = await (await fetch(form.action, request)).json();
    if (reply.location) return location.assign(reply.location);
    showProblem(form, reply.error.message, reply.error.param);
  } catch {
    showProblem(form, "The gateway did not answer, or a file could not be read. Check whether it went through before you try again.", null);
  }
  form.ariaBusy = null;
}

/**
 * @param {HTMLElement} zone
 * @returns {void}
 */
function takeDrops(zone) {
  const [input, ...others] = zone.querySelectorAll("input");
  // A zone may offer a file or a folder, and takes the last choice.
  zone.addEventListener("change", (event) => [input, ...others].filter((it) => it !== event.target).forEach((it) => (it.value = "")));
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      return showProblem(input.form, others.length ? "To upload a folder, choose it with the button." : "Drop files, not a folder.", null);
    }
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
    if (zone.dataset.drop === "send") input.form.requestSubmit();
  });
}

/**
 * @param {HTMLButtonElement} button
 * @returns {void}
 */
function offerCopy(button) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    try {
      await navigator.clipboard.writeText(button.previousElementSibling.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers give the clipboard only to HTTPS and localhost.
      button.textContent = "Selected: now copy it";
    }
  });
}

/**
 * @param {HTMLElement} panel
 * @returns {void}
 */
function follow(panel) {
  const events = new EventSource(panel.dataset.events);
  const [status, timeline] = [panel.querySelector("[data-status]"), panel.querySelector(".timeline")];
  const add = (className, textContent) => timeline.append(Object.assign(document.createElement("li"), { className, textContent }));
  events.addEventListener("task.queued", () => (status.textContent = "Queued"));
  events.addEventListener("task.running", () => (status.textContent = "Running"));
  events.addEventListener("task.awaiting_approval", () => (status.textContent = "Awaiting approval"));
  events.addEventListener("task.step", (event) => {
    const { tool, arguments: given } = JSON.parse(event.data).step;
    const values = Object.values(given ?? {}).map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
    add("step", `${tool} ${values.join(" ").slice(0, 160)}`);
  });
  events.addEventListener("task.text", (event) => {
    const { delta, starts_message } = JSON.parse(event.data).text;
    if (starts_message) add("said", "");
    timeline.lastElementChild.append(delta);
  });
  for (const ending of ["completed", "failed", "cancelled"]) {
    events.addEventListener(`task.${ending}`, () => {
      events.close();
      location.reload();
    });
  }
  events.addEventListener("error", () => {
    status.textContent = events.readyState === EventSource.CLOSED ? "Lost sight of the task. Load the page again." : "Reconnecting";
  });
  events.addEventListener("open", () => status.textContent === "Reconnecting" && (status.textContent = "Running"));
}

document.querySelectorAll("form[data-send]").forEach((form) => form.addEventListener("submit", send));
document.querySelectorAll("[data-drop]").forEach(takeDrops);
document.querySelectorAll("[data-copy]").forEach(offerCopy);
document.querySelectorAll("[data-events]").forEach(follow);
document.querySelectorAll("[data-reload]").forEach(() => setTimeout(() => location.reload(), 3000));
// Or reloading a new key's page would issue another.
document.querySelectorAll("[data-on-reload]").forEach((link) => history.replaceState(null, "", link.href));
// The back button can bring a page back as it was left, with its form still busy.
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));
