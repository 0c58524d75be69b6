"""A finding in sentences for the operator. Each says what the counts have shown, and no more."""

from collections.abc import Sequence

from fewphoton_designer.poisson.inference.advice import ADVICE
from fewphoton_designer.poisson.inference.results import Component, Limit
from fewphoton_designer.poisson.questions.identify.finding import MOST_UNLISTED, Finding

_NO_FURTHER: dict[Limit, str] = {
    "": "A longer exposure would show more.",
    "too_few_masks": "These masks cannot show more: measure in adaptive mode, or design with more masks.",
    "library_scatter": "More light will not help, since the library's spectra are too scattered or noisy.",
    "model_floor": "More light will not help, since no sample is taken to match the library that closely.",
}


def _percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def _identified(finding: Finding, name: str) -> str:
    if finding.impurity_at_most is None:
        return f"The counts match {name}, taking it as given that the sample is one library chemical."
    if len(finding.model.chemicals) == 1:
        return f"The counts match {name} rather than another substance. The library has no other chemical to look for."
    return (
        f"The counts match {name} rather than another substance. Other library chemicals make up at most "
        f"{_percent(finding.impurity_at_most)} of it."
    )


def _mixture(finding: Finding, components: Sequence[Component]) -> str:
    parts = ", ".join(f"{_percent(part.fraction)} ± {_percent(part.sd)} {part.chemical}" for part in components)
    sentence = f"A mixture of library chemicals: {parts}." if parts else "A mixture of library chemicals."
    if finding.unlisted_share <= MOST_UNLISTED:
        return sentence
    rest = f"{sentence} About {finding.unlisted_share:.0%} of it"
    if finding.look_alikes:
        either = " or ".join(finding.model.chemicals[index] for index in finding.look_alikes)
        return f"{rest} is {either}, which no exposure will tell apart."
    return f"{rest} cannot be put down to a particular chemical."


def _outcome(finding: Finding) -> str:
    expect, allowed = finding.criteria.expect, finding.criteria.max_impurity
    wanted = f"{expect} with at most {_percent(allowed)} of impurity" if allowed else expect
    return {
        "": "",
        "pass": f"It passes as {wanted}.",
        "fail": f"It is not {wanted}.",
        "undecided": f"The counts do not settle whether it is {wanted}.",
    }[finding.outcome]


def advice_on(finding: Finding, components: Sequence[Component]) -> str:
    names = finding.model.chemicals
    if not finding.is_answered:
        best, second = (names[index] for index in finding.look_alikes or (finding.best, finding.best))
        return f"{_outcome(finding)} {ADVICE[finding.reason].format(best=best, second=second)}".strip()
    shown = _mixture(finding, components) if finding.verdict == "mixture" else _identified(finding, names[finding.best])
    sentences = [_outcome(finding), shown]
    allowed = finding.criteria.max_impurity
    if allowed and finding.open_impurity and not finding.outcome:
        sentences.append(f"The limit of {_percent(allowed)} was not reached.")
    if (allowed and finding.open_impurity) or finding.is_unresolved:
        sentences.append(_NO_FURTHER[finding.limit])
    return " ".join(sentences).strip()
