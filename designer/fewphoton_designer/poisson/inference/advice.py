"""The sentence that goes with each verdict."""

from fewphoton_designer.poisson.inference.results import Reason

ADVICE: dict[Reason, str] = {
    "no_light": "Only dark counts arrived. Check that the laser is on, the shutter open and the sample in focus.",
    "no_sample": "The light is background alone: the blank or fluorescence. Put the sample in place and focus on it.",
    "too_few_photons": "Too few photons arrived to decide. Allow a longer exposure, or improve the focus.",
    "look_alike": (
        "{best} and {second} differ by less than their own samples do, so no exposure will tell them apart. "
        "Give them one label if they are one substance, or record better spectra of both."
    ),
    "unchecked": (
        "{best} is the best match in the library, but these counts do not rule out a substance that is not in it. "
        "Measure in adaptive mode or for longer, or set closed_set if the sample must be in the library."
    ),
    "no_match": (
        "Nothing in the library explains these counts. Scan the sample's full spectrum and add it to the library. "
        "If it should be there already, check the instrument's calibration."
    ),
    "saturated": "The detector is saturated, so its counts cannot be trusted. Lower the laser power or add a filter.",
    "sample_changed": "The sample seems to have moved or been swapped during the run. Hold it still and measure again.",
}
IDENTIFIED = "The counts match {best}, and rule out the other chemicals and substances that are not in the library."
IDENTIFIED_IN_CLOSED_SET = "The counts match {best}, taking it as given that the sample is in the library."
QUANTIFIED = "A mixture of the library's chemicals explains the counts."
QUANTIFIED_UNCHECKED = (
    "These fractions take it as given that the sample holds only the library's chemicals: "
    "these counts cannot check that. An adaptive run of a design with the default number of masks does."
)
