"""The sentence that goes with each reason for giving no answer."""

from fewphoton_designer.poisson.inference.results import Reason

MORE_MASKS = "These masks cannot show more, however long the exposure. Design with more masks."  # with no bank
ADVICE: dict[Reason, str] = {
    "no_light": "Only dark counts arrived. Check that the laser is on, the shutter open and the sample in focus.",
    "no_sample": "The light is background alone: the blank or fluorescence. Put the sample in place and focus on it.",
    "too_few_photons": "Too few photons arrived to decide. Allow a longer exposure, or improve the focus.",
    "look_alike": (
        "{best} and {second} differ by less than their own samples do, so no exposure will tell them apart. "
        "Give them one label if they are one substance, or record better spectra of both."
    ),
    "unchecked": (
        "{best} is the best match in the library, but these counts do not rule out a mixture, or a substance that is "
        "not in it. Measure in adaptive mode or for longer, or set closed_set if the sample must be one library "
        "chemical."
    ),
    "too_few_masks": (
        "These masks cannot show more, however long the exposure. Measure in adaptive mode, or design with more masks."
    ),
    "other_bands": (
        "The sample's bands are mostly not those of {best}, its best match. A pigment or filler may hide what it is. "
        "Try another spot, or add this sample to the library."
    ),
    "library_scatter": (
        "The library's spectra of {best} are too scattered or noisy to say more, so more light will not help. "
        "Record cleaner ones, or ask for less."
    ),
    "model_floor": (
        "No sample is taken to match its library spectrum closely enough to say more, so more light will not help. "
        "Ask for less, or take fluorescence or drift out of allow_for if the samples have none."
    ),
    "no_match": (
        "Nothing in the library explains these counts. Scan the sample's full spectrum and add it to the library. "
        "If it should be there already, check the instrument's calibration."
    ),
    "saturated": "The detector is saturated, so its counts cannot be trusted. Lower the laser power or add a filter.",
    "sample_changed": "The sample seems to have moved or been swapped during the run. Hold it still and measure again.",
}
