// Small helpers that every script uses.

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement[]}
 */
export const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement | null}
 */
export const one = (selector, within = document) => within.querySelector(selector);

/**
 * What the server says of the page, in the `data-` attributes of its `main`.
 * @param {ParentNode} page
 * @returns {DOMStringMap}
 */
export const facts = (page = document) => one("main", page)?.dataset ?? {};

/**
 * A string among the children becomes text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Listens on every element that fits the selector, now or later.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, async (event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    try {
      if (element) await handle(/** @type {HTMLElement} */ (element), event);
    } catch (error) {
      notice(reason(error));
    }
  });
}

/**
 * Handles the form with this `data-do`, once at a time. A refusal is shown in it, and what was typed stays.
 * @param {string} name
 * @param {(fields: FormData, form: HTMLFormElement) => Promise<void>} send
 */
export function onSubmit(name, send) {
  on("submit", `form[data-do="${name}"]`, async (element, event) => {
    event.preventDefault();
    const [form, complaint] = [/** @type {HTMLFormElement} */ (element), one(".error", element)];
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    complaint?.replaceChildren();
    try {
      await send(new FormData(form), form);
    } catch (error) {
      if (!complaint) throw error;
      complaint.textContent = reason(error);
    } finally {
      form.ariaBusy = null;
    }
  });
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));

let noticeTimer = 0;

/** @param {string} words */
export function notice(words) {
  one("#notice")?.replaceChildren(words);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => one("#notice")?.replaceChildren(), 8000);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
