// The list of names that opens under the caret, while a name is typed or on Ctrl+Space.

import { byId, element } from "../display.js";
import { suggestionsAfter } from "./suggestions.js";

export function offerCompletion(editor, types) {
  const [list, { input }] = [byId("completions"), editor];
  let [offer, chosen] = [null, 0];

  function open({ isAskedFor }) {
    const caret = editor.caretBox();
    if (!caret) return close();
    offer = suggestionsAfter(editor.beforeCaret, types);
    const { begun, suggestions } = offer;
    // After a whole name, Enter must break the line.
    const isUnwanted = !begun || suggestions[0]?.name === begun || /\w/.test(editor.text.charAt(input.selectionEnd));
    if (suggestions.length === 0 || (isUnwanted && !isAskedFor)) return close();
    list.replaceChildren(...suggestions.map(option));
    list.hidden = false;
    const pane = list.offsetParent.getBoundingClientRect();
    list.style.top = `${caret.bottom - pane.top + 4}px`;
    list.style.left = `${Math.max(Math.min(caret.left - pane.left - 10, pane.width - list.offsetWidth), 0)}px`;
    choose(0);
  }

  function option({ name, hint }, index) {
    const properties = { id: `completion-${index}`, role: "option", onclick: () => accept(index) };
    return element("li", properties, element("span", {}, name), element("span", { className: "muted" }, hint));
  }

  function choose(index) {
    const options = [...list.children];
    chosen = (index + options.length) % options.length;
    for (const each of options) each.ariaSelected = each === options[chosen];
    input.setAttribute("aria-activedescendant", options[chosen].id);
    options[chosen].scrollIntoView({ block: "nearest" });
  }

  function accept(index) {
    input.selectionStart -= offer.begun.length;
    editor.type(offer.suggestions[index].text);
    close();
  }

  function close() {
    list.hidden = true;
    input.removeAttribute("aria-activedescendant");
  }

  const keys = {
    ArrowDown: () => choose(chosen + 1),
    ArrowUp: () => choose(chosen - 1),
    Enter: () => accept(chosen),
    Tab: () => accept(chosen),
    Escape: close,
  };

  function onKey(event) {
    const isModified = event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;
    if (event.ctrlKey && event.key === " ") open({ isAskedFor: true });
    else if (!list.hidden && !isModified && !event.isComposing && event.key in keys) keys[event.key]();
    else return event.key === "Shift" || close();
    event.preventDefault();
  }

  input.ariaAutoComplete = "list";
  input.setAttribute("aria-controls", list.id);
  // Captured, so that an Enter which accepts a name does not reach the editor first.
  input.addEventListener("keydown", onKey, { capture: true });
  input.addEventListener("input", ({ inputType }) => (["insertText", "deleteContentBackward"].includes(inputType) ? open({}) : close()));
  for (const type of ["blur", "pointerdown", "wheel"]) input.addEventListener(type, close, { passive: true });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The editor keeps the focus.
}
