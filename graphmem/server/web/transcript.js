// One episode, to read.

import { hashOf, link, screen, toEpisode } from "./address.js";
import { request } from "./api.js";
import { line } from "./charts.js";
import { byId, card, counted, element, figure, fill, moment, prose, remark, shortened } from "./display.js";
import { SUMMARY, contextOf, ratingBadge } from "./episodes.js";

const LONG = 700;
const TRANSCRIPT = `
  query ($policy: String!, $id: ID!, $having: String) {
    transcript(policy: $policy, episode: $id, having: $having, judged: false) {
      episode { ${SUMMARY} } heldOut values lines { step kind name text } parting { step description episode }
    }
  }`;
const JUDGED = "query ($policy: String!, $id: ID!) { transcript(policy: $policy, episode: $id) { values reliable } }";
const SPEAKERS = { USER: "User", REPLY: "Agent", CALL: "Call", RESULT: "Result", ERROR: "Error", STATE: "State", ACTION: "Action" };

export async function showTranscript(address, policy, signal) {
  const { id = "", having } = address;
  const { transcript } = await request(TRANSCRIPT, { policy: policy.name, id, having }, signal);
  if (!transcript) throw new Error(`This policy has no episode “${shortened(id, 60)}”.`);
  const { episode, heldOut, lines, parting } = transcript;
  const marked = Number(address.step ?? episode.step ?? -1);
  const unit = episode.isChat ? "turn" : "step";
  const facts = [counted(episode.steps, unit), moment(episode.startedAt), heldOut !== null && (heldOut ? "held out from advice" : "advised")];
  const jump = parting && element("button", { className: "link", onclick: () => reveal(parting.step) }, `${unit} ${parting.step + 1}`);
  fill(
    "episode",
    element("div", { className: "title" }, element("h2", { className: "name" }, shortened(id, 200)), ratingBadge(episode)),
    remark([...facts.filter(Boolean), ...contextOf(episode)].join(" · ")),
    parting && element("p", {}, "It parted from successful runs at ", jump, "."),
    !parting && episode.isChat && episode.verdict === "FAILED" && remark("No successful run of a like request shows where it went wrong."),
    element("div", { id: "values" }, episode.isChat && card("The rating to expect", remark("The judge is reading it…"))),
    element("ol", { id: "steps" }, [...Map.groupBy(lines, ({ step }) => step)].map(([step, own]) => stepOf(step, own, parting, marked))),
  );
  if (marked > 0) reveal(marked);
  else byId("episode").scrollIntoView();
  const judged = episode.isChat ? request(JUDGED, { policy: policy.name, id }, signal) : Promise.resolve({ transcript });
  // On a large log the judge takes a while to load, and the reader need not wait for it.
  judged.then(
    (answer) => showValues(answer.transcript, transcript, address),
    (error) => signal.aborted || fill("values", element("p", { className: "warning" }, error.message)),
  );
}

function reveal(step) {
  byId(`step-${step}`)?.focus({ preventScroll: true });
  byId(`step-${step}`)?.scrollIntoView({ block: "center" });
}

function stepOf(step, lines, parting, marked) {
  const hasParted = parting?.step === step;
  return element(
    "li",
    { id: `step-${step}`, className: `step ${step === marked ? "marked" : ""}`, tabIndex: -1 },
    element("div", { className: "margin muted" }, element("b", {}, String(step + 1)), element("span", { id: `value-${step}` })),
    element(
      "div",
      { className: "lines" },
      lines.map(lineOf),
      hasParted &&
        element(
          "p",
          { className: "parting" },
          element("b", {}, "Here it parted from successful runs. "),
          prose(parting.description),
          parting.episode && [" ", link(toEpisode(parting.episode), "Read one of those")],
        ),
    ),
  );
}

function lineOf({ kind, name, text }) {
  const isData = ["CALL", "RESULT", "ERROR"].includes(kind);
  const block = (part) => element("div", { className: isData ? "text data" : "text" }, part);
  const characters = [...text];
  const body =
    characters.length > LONG + 200
      ? element(
          "div",
          { className: "long" },
          block(`${characters.slice(0, LONG).join("")}…`),
          element("details", {}, element("summary", {}, `All ${characters.length.toLocaleString("en")} characters`), block(text)),
        )
      : block(text || "(nothing)");
  return element(
    "div",
    { className: `line ${kind.toLowerCase()}` },
    element("span", { className: "speaker" }, SPEAKERS[kind]),
    element(
      "div",
      {},
      ["CALL", "ACTION"].includes(kind) && element("b", {}, name),
      body,
      kind === "STATE" && link(screen("ask", { state: text }), "Advice here"),
    ),
  );
}

function showValues({ values, reliable }, { episode, parting }, address) {
  const unit = episode.isChat ? "turn" : "step";
  // A chat's values come after each turn, and a planner's before each step.
  const stepAt = (place) => place - episode.isChat;
  const points = values.flatMap((value, place) => {
    if (value === null) return [];
    const name = stepAt(place) < 0 ? "the request" : `${unit} ${stepAt(place) + 1}`;
    byId(`value-${stepAt(place)}`)?.append(figure(Number(value.toPrecision(2))));
    const href = hashOf({ ...address, step: Math.max(stepAt(place), 0) });
    return { x: place, value, name, href, title: `${name}: ${figure(value)}`, isMarked: parting?.step === stepAt(place) };
  });
  const title = episode.isChat ? "The rating to expect" : "The value of each state";
  const caution = reliable ? "" : " It has not beaten chance on this log, so do not lean on it.";
  const note = episode.isChat ? `By the judge, after each turn, from the other runs alone.${caution}` : "With the best actions from there on.";
  fill(
    "values",
    points.length > 1
      ? card(title, line(points, { height: 110, label: title, ends: episode.isChat && episode.rating !== null ? [episode.rating] : [] }), remark(note))
      : episode.isChat && remark("There is no judge yet: it takes five rated chats, whose ratings differ."),
  );
}
