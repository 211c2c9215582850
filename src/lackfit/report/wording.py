"""What every view of a report says, apart from the findings' own messages."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from lackfit.checks.finding import SEVERITY, Finding, Results
from lackfit.model.fit import Fit
from lackfit.model.fitted import Fitted
from lackfit.text import counted

if TYPE_CHECKING:
    from lackfit.remedies.suggestions import Suggestion

STATUS_NAMES = {
    "problem": "Problem",
    "caution": "Caution",
    "negligible": "Negligible",
    "ok": "OK",
    "not_applicable": "Not applicable",
}
# A flag with any value in a message. It must stay on one line, to be pasted.
FLAG = re.compile(r"""(?<!\S)(--[a-z-]+(?: (?:(?:'[^']*'|"'")+|\w+))?)""")
_EXPLORATORY = (
    "A model chosen this way is exploratory: its p-values and intervals do not allow for the choice. Check it in "
    "turn, and say in your report how you came to it."
)

# Why a fault matters, for someone who must decide whether to act on it.
STAKES = {
    "distribution": (
        "Prediction intervals and the chances of extreme values are wrong. Coefficients usually survive if the "
        "trend and dispersion checks pass."
    ),
    "dispersion": (
        "With too much variance, standard errors are too small and effects look surer than they are. With too "
        "little, real effects can be missed."
    ),
    "zeros": "The chance of a zero is wrong, and the coefficients may blur whether something occurs with how much.",
    "outliers": "A few rows may be steering the estimates, or may be errors in the data.",
    "trend": "Predictions are biased over part of the range, and the coefficients describe the wrong shape.",
    "spread": "Some standard errors are too small and others too large, and so are prediction intervals.",
    "random_slope": "The standard error of this effect is too small, so it can look significant when it is not.",
    "random_normality": (
        "Fixed effects are seldom much affected. Estimates for single clusters and predictions for new ones are."
    ),
    "clustering": "The rows hold less evidence than their number suggests, so standard errors are too small.",
    "temporal": "Neighbours in time repeat each other's evidence, so standard errors are usually too small.",
    "spatial": "Neighbours in space repeat each other's evidence, so standard errors are usually too small.",
    "convergence": "No estimate, standard error or other check of this fit can be trusted.",
    "separation": "The coefficients concerned, and their standard errors and p-values, mean nothing.",
    "singularity": "Fixed effects are still valid; the data cannot estimate all of the random structure.",
    "collinearity": "Predictions are unharmed, but the effects concerned cannot be told apart precisely.",
    "influence": "Conclusions may rest on a few rows or clusters.",
}


class Verdict(NamedTuple):
    status: str
    headline: str
    advice: str


def worst_first(results: Results) -> list[Finding]:
    """Estimates that are not usable come before any test. A wrong distribution mostly echoes another fault.

    Where no test could be run, the method gives the reason once, in place of each test.
    """

    def rank(finding: Finding) -> tuple[int, bool, bool]:
        is_unusable = finding.status == "problem" and finding.p_value is None
        is_echo = finding.check == "distribution" and finding.status in ("problem", "caution")
        return SEVERITY.index(finding.status), not is_unusable, is_echo

    return sorted((each for each in results.findings.values() if each.message != results.untested), key=rank)


def verdict(results: Results) -> Verdict:
    findings = worst_first(results)
    problems, cautions, negligible = (
        [each.check for each in findings if each.status == status] for status in SEVERITY[:3]
    )
    ran = sum(finding.status != "not_applicable" for finding in findings)
    if problems:
        advice = "Mend the model before you rely on its standard errors, p-values or predictions."
        several = " One fault often sets off several checks, so try one remedy and check again."
        headline = f"{counted(len(problems), 'problem')} in {counted(ran, 'check')}: {', '.join(problems)}."
        return Verdict("problem", headline, advice + several * (len(problems) > 1))
    if results.untested:
        return Verdict("caution", "The model's fit was not tested.", results.untested)
    if not ran:
        return Verdict("not_applicable", "No check applies, so there is no verdict.", "Each says why below.")
    headline = f"No problem found in {counted(ran, 'check')}"
    if cautions:
        advice = "Right models often show a caution. Read it, and act only if it is plausible for your study."
        return Verdict("caution", f"{headline}; {counted(len(cautions), 'caution')}: {', '.join(cautions)}.", advice)
    advice = "That does not prove the model right: a mild fault can go unseen, above all in a small sample."
    if negligible:
        advice = f"This many rows reveal departures that are too small to matter, in {', '.join(negligible)}."
    return Verdict("ok", f"{headline}.", advice)


def model_name(model: Fitted) -> str:
    return (
        " ".join(model.formula.split()) if isinstance(model, Fit) else f"Predictions of {model.sample.response.label}"
    )


def model_facts(model: Fitted) -> str:
    parts = [model.family.name + (f", {model.link} link" if isinstance(model, Fit) else ""), counted(model.nobs, "row")]
    if isinstance(model, Fit):
        parts[1:1] = [f"{name.replace('_', ' ')} {getattr(model.model.arguments, name)}" for name in model.model.sides]
    if dropped := model.sample.dropped:
        parts[-1] += f" ({dropped:,} left out)"
    groups = (f"{counted(len(factor.levels), 'level')} of {name}" for name, factor in model.sample.groups.items())
    return "; ".join([*parts, *groups])


def aic_change(suggestion: "Suggestion") -> str:
    change = suggestion.delta_aic
    if math.isnan(change):
        return "AIC not comparable"
    return f"AIC {abs(change):,.1f} {'lower' if change < 0 else 'higher'}"


def without_suggestions(results: Results, suggestions: Sequence["Suggestion"] | None, is_command: bool) -> str:
    """What to say of a problem that comes with no model to try. `suggestions` is None if none were asked for."""
    if not isinstance(results.model, Fit) or results.model.adopted:
        return "This model's formula is not known here, so no remedy was tried. Follow the advice in the findings."
    if suggestions is None:
        return "" if is_command else "report.suggestions fits the likely remedies and ranks them."
    return f"No remedy that could be fitted does better. {_failures(suggestions)}Follow the advice in the findings."


def on_suggestions(suggestions: Sequence["Suggestion"]) -> str:
    return _failures(suggestions) + _EXPLORATORY


def _failures(suggestions: Sequence["Suggestion"]) -> str:
    failed = getattr(suggestions, "failed", 0)
    return f"Of the models tried, {failed} could not be fitted. " if failed else ""
