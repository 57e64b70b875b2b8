// A textarea with colours, line numbers and indentation. Tab is left to the browser, so it moves the focus.

import { element } from "../display.js";
import { tokensOf } from "./tokens.js";

// A longer text is left plain, since each key paints all of it again.
const LONGEST_COLOURED = 10_000;

export class Editor {
  #frame;
  #mirror;

  constructor(frame) {
    this.#frame = frame;
    this.#mirror = frame.querySelector(".mirror");
    this.input = frame.querySelector("textarea");
    this.input.addEventListener("input", () => this.#paint());
    this.input.addEventListener("keydown", (event) => {
      const isPlainEnter = event.key === "Enter" && !(event.ctrlKey || event.metaKey || event.isComposing);
      if (!isPlainEnter || event.defaultPrevented) return;
      event.preventDefault();
      this.#breakLine();
    });
  }

  get text() {
    return this.input.value;
  }

  set text(text) {
    this.input.value = text;
    this.#paint();
    this.#frame.scrollTop = 0;
  }

  get beforeCaret() {
    return this.text.slice(0, this.input.selectionStart);
  }

  /** Put `text` in place of the selection, as typing would. */
  type(text) {
    // No newer call keeps the browser's undo.
    document.execCommand("insertText", false, text);
    this.#revealCaret();
  }

  /** Lines and columns count characters from 1, as the server does. */
  goTo({ line, column }) {
    const lines = this.text.split("\n").slice(0, line);
    lines.push([...lines.pop()].slice(0, column - 1).join(""));
    const offset = lines.join("\n").length;
    this.input.blur(); // A plain text scrolls to its caret only as it gains the focus.
    this.input.setSelectionRange(offset, offset);
    this.input.focus();
    this.#revealCaret();
  }

  /** Where the character before the caret is on the screen, or null in a text that is left plain. */
  caretBox() {
    const lines = this.beforeCaret.split("\n");
    const row = this.#mirror.children[lines.length - 1];
    if (!row) return null;
    let column = lines.at(-1).length;
    for (const { firstChild: node } of row.children) {
      if (column <= node.length) {
        const range = new Range();
        range.setStart(node, Math.max(column - 1, 0));
        range.setEnd(node, column);
        return range.getBoundingClientRect();
      }
      column -= node.length;
    }
    return row.getBoundingClientRect();
  }

  #revealCaret() {
    const [caret, frame] = [this.caretBox(), this.#frame.getBoundingClientRect()];
    if (!caret) return;
    this.#frame.scrollTop += Math.max(caret.bottom + 8 - frame.bottom, 0) + Math.min(caret.top - 8 - frame.top, 0);
  }

  #breakLine() {
    const line = this.beforeCaret.split("\n").at(-1);
    this.type(`\n${line.match(/^[ \t]*/)[0]}${/[{([]$/.test(line.trimEnd()) ? "  " : ""}`);
  }

  #paint() {
    const { text } = this;
    const isPlain = this.#frame.classList.toggle("plain", text.length > LONGEST_COLOURED);
    this.#mirror.replaceChildren(...(isPlain ? [] : colouredLines(text)));
    // Before its copy grew, the textarea may have scrolled to the caret by itself.
    if (isPlain || !this.input.scrollTop) return;
    this.input.scrollTop = 0;
    this.#revealCaret();
  }
}

function colouredLines(source) {
  const lines = [element("div")];
  for (const { kind, text, start } of tokensOf(source)) {
    const isKey = kind !== "variable" && kind !== "space" && source[start + text.length] === ":";
    for (const [index, part] of text.split("\n").entries()) {
      if (index > 0) lines.push(element("div"));
      if (part) lines.at(-1).append(element("span", { className: `token-${isKey ? "key" : kind}` }, part));
    }
  }
  return lines;
}
