// One episode, to read.

import { hashOf, link, screen, toEpisode } from "./address.js";
import { failure, request } from "./api.js";
import { line } from "./charts.js";
import { byId, card, contextOf, counted, element, figure, fill, moment, prose, remark, shortened } from "./display.js";
import { SUMMARY, lastList, ratingBadge } from "./episodes.js";
import { linesOf } from "./lines.js";

const MOST_JUMPS = 12;
const TRANSCRIPT = `
  query ($policy: String!, $id: ID!, $having: String) {
    transcript(policy: $policy, episode: $id, having: $having, judged: false) {
      episode { ${SUMMARY} } heldOut values lines { step kind name text } parting { step description episode }
    }
  }`;
const JUDGED = "query ($policy: String!, $id: ID!) { transcript(policy: $policy, episode: $id) { values reliable } }";

export async function showTranscript(address, policy, signal) {
  const { id = "", having } = address;
  const { transcript } = id.trim() && (await request(TRANSCRIPT, { policy: policy.name, id, having }, signal));
  if (!transcript) throw failure(`This policy has no episode “${shortened(id, 60)}”.`, "NOT_FOUND", "id");
  const { episode, heldOut, lines, parting } = transcript;
  const marked = Number(address.step ?? episode.step ?? -1);
  const unit = episode.isChat ? "turn" : "step";
  const facts = [counted(episode.steps, unit), moment(episode.startedAt), heldOut !== null && (heldOut ? "held out from advice" : "advised")];
  const jump = (step) => element("button", { className: "link", onclick: () => reveal(step) }, `${unit} ${step + 1}`);
  const erring = [...new Set(lines.filter(({ kind }) => kind === "ERROR").map(({ step }) => step))];
  fill(
    "episode",
    element("p", {}, link(lastList(policy.name) ?? screen("episodes"), "← The list of episodes")),
    element("div", { className: "title" }, element("h2", { className: "name" }, shortened(id, 200)), ratingBadge(episode)),
    remark([...facts.filter(Boolean), ...contextOf(episode)].join(" · ")),
    parting && element("p", {}, "It diverged from successful runs at ", jump(parting.step), "."),
    erring.length > 0 && element("p", { className: "links" }, "A call failed at", erring.slice(0, MOST_JUMPS).map(jump), erring.length > MOST_JUMPS && `and ${erring.length - MOST_JUMPS} more`),
    !parting && episode.isChat && episode.verdict === "FAILED" && remark("No successful run of a similar request shows where it went wrong."),
    element("div", { id: "values" }, episode.isChat && card("The rating to expect", remark("The judge is reading it…"))),
    element("ol", { id: "steps" }, [...Map.groupBy(lines, ({ step }) => step)].map(([step, own]) => stepOf(step, own, parting, marked))),
  );
  const judged = episode.isChat ? request(JUDGED, { policy: policy.name, id }, signal) : Promise.resolve({ transcript });
  // On a large log the judge takes a while to load, and the reader need not wait for it.
  judged.then(
    (answer) => showValues(answer.transcript, transcript, address),
    (error) => signal.aborted || fill("values", element("p", { className: "warning" }, error.message)),
  );
  return marked > 0 ? () => reveal(marked) : null;
}

function reveal(step) {
  byId(`step-${step}`)?.focus({ preventScroll: true });
  byId(`step-${step}`)?.scrollIntoView({ block: "start" });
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
      linesOf(lines, ({ kind, name, text }) => kind === "STATE" && link(screen("ask", { state: text, key: name, as: "state" }), "Advice here")),
      hasParted &&
        element(
          "p",
          { className: "parting" },
          element("b", {}, "Here it diverged from successful runs. "),
          prose(parting.description),
          parting.episode && [" ", link(toEpisode(parting.episode), "Read one of those")],
        ),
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
