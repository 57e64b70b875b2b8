// Whether to trust the advice: one sentence and one small chart, from the policy's analysis.

import { intervals } from "./charts.js";
import { card, element, percent, prose, remark } from "./display.js";

const ESTIMATE = "{ value low high }";
const COMPARISON = `{ graphmem ${ESTIMATE} commonestAction ${ESTIMATE} nearestState ${ESTIMATE} }`;
export const ANALYSIS = `
  analysis { findings outdated signal verdicts judge { runs } agreement ${COMPARISON} separation ${COMPARISON} }`;
const TITLE = "Can I trust the advice?";

export function trust(analysis) {
  if (!analysis) return card(TITLE, remark(prose("It has not been tested yet. `graphmem analyze` tests it on its own log.")));
  const { agreement, separation, judge, verdicts, findings, outdated } = analysis;
  // Precedents are not ordered by value, so it is their agreement that counts.
  const byAgreement = agreement && (judge || verdicts.includes("precedents") || !separation);
  const figures = byAgreement ? agreement : separation;
  const rows = figures && [
    { name: "graphmem", ...figures.graphmem },
    { name: "The commonest action", ...figures.commonestAction, isPlain: true },
    { name: "Copying the nearest state", ...figures.nearestState, isPlain: true },
  ];
  const [verdict, reason] = !figures
    ? ["Not known yet", "the log has too few episodes to test it on."]
    : (byAgreement ? ofAgreement : ofSeparation)(figures, analysis);
  const made = card(
    TITLE,
    element("p", {}, element("b", {}, `${verdict}: `), reason),
    outdated && element("p", { className: "warning" }, "The policy has changed much since that test."),
    rows && intervals(rows, { ends: [0, 1], format: percent }),
    element("details", {}, element("summary", {}, "How that was measured"), findings.map((text) => element("p", {}, prose(text)))),
  );
  return Object.assign(made, { id: "trust" });
}

function ofAgreement({ graphmem, commonestAction, nearestState }) {
  const rival = Math.max(commonestAction.value, nearestState.value);
  const verdict = graphmem.low > rival ? "Yes, as a guide" : graphmem.value > rival ? "Not clear yet" : "No more than a simple rule";
  const reason = `on runs that it had not seen, it named the better runs' next step ${percent(graphmem.value)} of the time`;
  const doubt = graphmem.low <= rival && graphmem.value > rival ? " That lead may be luck." : "";
  return [verdict, `${reason}, and the best simple rule ${percent(rival)}.${doubt}`];
}

function ofSeparation({ graphmem }, { signal, verdicts }) {
  const verdict = signal ? "Yes" : verdicts.includes("situations") ? "For single steps" : "Not yet";
  const reason = `of two episodes that it had not seen, it picked the better one ${percent(graphmem.value)} of the time`;
  return [verdict, `${reason}, ${signal ? "where a coin gets 50%" : "which is not clearly better than a coin"}.`];
}
