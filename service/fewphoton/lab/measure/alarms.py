"""Why a monitor's run raises the alarm. Silence must mean that all is well, so a run that cannot tell raises it too."""

from collections.abc import Sequence

from fewphoton.schemas.runs import Limit, Run

_WITH_FRACTIONS = ("identified", "mixture", "quantified")


def alarm_of(run: Run, limits: Sequence[Limit]) -> str:
    """Empty if it meets these limits and is what was expected."""
    if not run.verdict:
        return "The run failed, so the sample was not checked."
    causes = []
    if run.outcome in ("fail", "undecided"):
        causes.append(f"The sample {'is not' if run.outcome == 'fail' else 'was not shown to be'} {run.expect}.")
    if limits and run.verdict not in _WITH_FRACTIONS:
        return " ".join([*causes, f"The result is {run.verdict}, so the limits were not checked."])
    fractions = {part.chemical: part.fraction for part in run.abundances}
    for limit in limits:
        fraction = fractions[limit.chemical]
        if limit.at_least is not None and fraction < limit.at_least:
            causes.append(f"{limit.chemical} is at {fraction:.1%}, under its limit of {100 * limit.at_least:g}%.")
        elif limit.at_most is not None and fraction > limit.at_most:
            causes.append(f"{limit.chemical} is at {fraction:.1%}, over its limit of {100 * limit.at_most:g}%.")
    return " ".join(causes)
