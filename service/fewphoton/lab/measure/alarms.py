"""Why a monitor's run raises the alarm. Silence must mean that all is well, so a run that cannot tell raises it too."""

from collections.abc import Sequence

from fewphoton.schemas.runs import UNCHECKED, Limit, Run

GUARD_SDS = 2  # that a value must keep from a limit


def alarm_of(run: Run, limits: Sequence[Limit]) -> str:
    """Empty if it meets these limits and is what was expected."""
    if not run.verdict:
        return UNCHECKED
    causes = []
    if run.outcome in ("fail", "undecided"):
        causes.append(f"The sample {'is not' if run.outcome == 'fail' else 'was not shown to be'} {run.expect}.")
    if limits and run.verdict in ("unknown", "inconclusive"):
        return " ".join([*causes, f"The result is {run.verdict}, so the limits were not checked."])
    if run.value is not None:
        return " ".join(filter(None, (_of_value(run, run.value, limit) for limit in limits)))
    fractions = {part.chemical: part.fraction for part in run.abundances}
    for limit in limits:
        fraction = fractions[limit.chemical]
        if limit.at_least is not None and fraction < limit.at_least:
            causes.append(f"{limit.chemical} is at {fraction:.1%}, under its limit of {100 * limit.at_least:g}%.")
        elif limit.at_most is not None and fraction > limit.at_most:
            causes.append(f"{limit.chemical} is at {fraction:.1%}, over its limit of {100 * limit.at_most:g}%.")
    return " ".join(causes)


def _of_value(run: Run, value: float, limit: Limit) -> str:
    """In dim light a value is drawn towards the calibration's mean, so its error counts against it."""
    stated = f"{run.property} is at {value:.4g} ± {run.value_sd:.2g} {run.unit}".rstrip()
    for bound, sign, word in [(limit.at_least, -1, "under"), (limit.at_most, 1, "over")]:
        if bound is not None and (excess := sign * (value - bound)) > -GUARD_SDS * (run.value_sd or 0):
            return f"{stated}, {word if excess > 0 else 'too near'} its limit of {bound:g}."
    return f"{stated}, beyond the calibration's range." * run.out_of_range
