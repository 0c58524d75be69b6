"""The words that fields take. The command line reads them as it starts, so nothing heavy is imported here."""

from typing import Literal

Task = Literal["identify", "quantify", "predict"]
Allowance = Literal["fluorescence", "drift"]
Method = Literal["itm", "paper", "random", "raster", "hadamard", "ob"]
Mode = Literal["fixed", "sequential", "adaptive"]
Verdict = Literal["", "identified", "mixture", "unknown", "inconclusive", "quantified", "predicted"]
Outcome = Literal["", "pass", "fail", "undecided"]
CheckState = Literal["", "due", "passed", "failed", "overridden"]
XUnit = Literal["cm-1", "nm", "pixel"]
ScanMethod = Literal["raster", "hadamard"]
Standard = Literal["cyclohexane", "polystyrene"]
Demo = Literal["solvents", "tablet"]
RunsFormat = Literal["csv", "json", "hdf5"]
MapFormat = Literal["tiff", "hdf5", "png", "csv", "particles", "npz"]
MasksFormat = Literal["csv", "mat", "images"]
