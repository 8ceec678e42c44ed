// A language model's rates: in a job's headline, in a list, and between two jobs.
import { div, span } from "../core/dom.js";
import { capitalized, percent, plural, threeDigits, time } from "../core/format.js";
import { uncertainty } from "./job_text.js";
import { card, code, facts, figure } from "./widgets.js";

/** @type {("prefill" | "decode")[]} */
export const LLM_PHASES = ["prefill", "decode"];

/** @type {(rate: number | null | undefined) => string} */
export const rateText = (rate) => `${threeDigits(rate)}\u00a0tokens/s`;

/** @type {(llm: Llm) => string} */
export const ratesText = ({ prefill, decode }) =>
  `${threeDigits(prefill.tokens_per_s)} / ${rateText(decode.tokens_per_s)}`;

/** @type {(name: string, rate: TokenRate) => HTMLElement} */
function rateFigure(name, { tokens, tokens_per_s: median, ci95 }) {
  const spread = median && uncertainty({ median, ci95 });
  return figure(capitalized(name), [threeDigits(median), span("unit", "tokens/s")],
    [plural(tokens, "token"), spread && `${spread} at 95% confidence`].filter(Boolean).join(", "));
}

/** @type {(llm: Llm) => Child} */
export const rateFigures = (llm) => [
  LLM_PHASES.map((name) => rateFigure(name, llm[name])),
  figure("First token", time(llm.first_token_ms), "after the prompt"),
];

/** @param {TokenRate} rate */
const costText = ({ efficiency, bound, energy_per_token_mj: energy }) => [
  efficiency && `${percent(efficiency)} of the ${bound} bound`,
  energy && `${threeDigits(energy)} mJ a token`,
].filter(Boolean).join(", ");

/** @param {Result} result */
export function tokensCard({ llm }) {
  if (!llm) return null;
  const rows = facts([
    ["Prefill", costText(llm.prefill)],
    ["Decode", costText(llm.decode)],
    ["Generated ids", llm.tokens && div("checksum", code(llm.tokens.join(" ")))],
  ]);
  return rows.firstChild && card("Tokens", null, rows);
}
