// The schema's docs: a start page, a page for each type and field, and a search.

import { byId, element, prose } from "../display.js";
import { innerName, notation } from "./schema.js";

const MOST_FOUND = 60;
const KINDS = { OBJECT: "Fields", INPUT_OBJECT: "Input fields", ENUM: "Values" };

export function showDocs(types) {
  const [pane, search, back] = [byId("docs"), byId("schema-search"), byId("schema-back")];
  const roots = [types.get("Query"), types.get("Mutation")];
  // The pages that were left, as they were, so that Back returns to the same place.
  const trail = [];

  function open(page, link) {
    trail.push({ page: [...pane.children], scrollTop: pane.scrollTop, words: search.value, link });
    search.value = "";
    show(page);
    pane.querySelector("h3").focus({ preventScroll: true });
  }

  function goBack() {
    const { page, scrollTop, words, link } = trail.pop();
    search.value = words;
    show(page, scrollTop);
    link.focus({ preventScroll: true });
  }

  function show(page, scrollTop = 0) {
    pane.replaceChildren(...page.flat(3).filter(Boolean));
    pane.scrollTop = scrollTop;
    back.hidden = trail.length === 0;
  }

  const link = (text, page, className = "") => element("button", { className: `link ${className}`, onclick: ({ currentTarget }) => open(page(), currentTarget) }, text);
  const typeLink = (name) => link(name, () => typePage(types.get(name)), "type");

  function typed({ type, defaultValue }) {
    if (!type) return [];
    const [before, after] = notation(type).split(innerName(type));
    return [`: ${before}`, typeLink(innerName(type)), after, defaultValue && ` = ${defaultValue}`];
  }

  /** A field with arguments links to its own page. Any other member says all here. */
  function memberEntry(member, owner, label = member.name) {
    if (!member.args?.length) return entry([element("span", {}, label), ...typed(member)], member);
    return entry([link(label, () => fieldPage(member, owner)), "(…)", ...typed(member)], member);
  }

  const typeEntry = (type) => entry([typeLink(type.name)], type);
  const memberEntries = (type) => (roots.includes(type) ? type.members.toSorted(byName) : type.members).map((member) => memberEntry(member, type));
  const startPage = () => [
    element("p", { className: "muted" }, "Read with ", typeLink("Query"), ", and write with ", typeLink("Mutation"), "."),
    roots.map((root) => [title(root.name), memberEntries(root)]),
  ];
  const typePage = (type) => [title(type.name), described(type), type.kind in KINDS && subtitle(KINDS[type.kind]), memberEntries(type)];

  const fieldPage = (field, owner) => [
    title(`${owner.name}.${field.name}`),
    element("p", { className: "signature" }, element("span", {}, field.name), "(…)", typed(field)),
    described(field),
    subtitle("Arguments"),
    field.args.map((argument) => memberEntry(argument)),
  ];

  function searchPage(text) {
    const words = text.toLowerCase().split(/\s+/);
    const everything = [...new Set([...roots, ...types.values()])].flatMap((type) => [
      { item: type, label: type.name, entry: () => typeEntry(type) },
      ...type.members.map((item) => {
        const label = `${type.name}.${item.name}`;
        return { item, label, entry: () => memberEntry(item, type, label) };
      }),
    ]);
    const found = everything
      .map((each) => ({ ...each, rank: rankOf(each, words) }))
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank);
    const count = found.length > MOST_FOUND ? `The first ${MOST_FOUND} of ${found.length}` : `${found.length} found`;
    return [title(found.length > 0 ? count : "Nothing in the schema matches"), found.slice(0, MOST_FOUND).map((each) => each.entry())];
  }

  back.onclick = goBack;
  search.oninput = () => {
    trail.length = 0;
    show(search.value.trim() ? searchPage(search.value.trim()) : startPage());
  };
  show(startPage());
}

/** 0 for the very name, more for a looser match, and -1 for none. */
function rankOf({ item: { name, description, args = [] }, label }, words) {
  if (name.toLowerCase() === words.join("")) return 0;
  const own = words.some((word) => word.includes(".")) ? label : name;
  const texts = [own, `${own} ${description ?? ""} ${args.map((argument) => argument.name).join(" ")}`];
  const index = texts.findIndex((text) => words.every((word) => text.toLowerCase().includes(word)));
  return index < 0 ? -1 : index + 1;
}

const byName = (a, b) => a.name.localeCompare(b.name);
const title = (text) => element("h3", { tabIndex: -1 }, text);
const subtitle = (text) => element("h4", {}, text);
const described = ({ description }) => description && element("p", { className: "muted" }, prose(description));
const entry = (signature, item) => element("div", { className: "entry" }, element("p", { className: "signature" }, signature), described(item));
