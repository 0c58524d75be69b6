"""Synthesised spectra for trying things out, not for analysis.

They are the ten solvents of the measurement-design paper, and the ingredients of a painkiller tablet.
"""

from collections.abc import Mapping

import numpy as np

from fewphoton.schemas.choices import Demo
from fewphoton_designer.arrays import Floats

NAMES: dict[Demo, str] = {"solvents": "Ten solvents (synthetic demo)", "tablet": "A tablet (synthetic demo)"}
_HALF_WIDTH_CM1 = 7.0

# Approximate Raman shifts in cm-1, each with a rough relative height.
# fmt: off
_SOLVENTS = {
    "acetone": {393: 4, 492: 4, 530: 14, 787: 100, 1066: 9, 1222: 9, 1430: 15, 1710: 17, 2924: 90, 2967: 16, 3006: 14},
    "acetonitrile": {379: 25, 919: 35, 1374: 13, 1445: 4, 2253: 100, 2293: 11, 2943: 95, 3003: 7},
    "benzene": {606: 9, 849: 3, 992: 170, 1178: 11, 1586: 8, 1606: 6, 2949: 3, 3047: 14, 3062: 38},
    "dimethylacetamide": {
        422: 18, 472: 14, 590: 25, 737: 90, 959: 24, 1016: 8, 1187: 7, 1416: 28, 1450: 26, 1637: 12, 2872: 22, 2932: 65,
    },
    "dioxane": {
        433: 12, 486: 20, 834: 100, 852: 9, 1015: 34, 1109: 9, 1127: 14, 1217: 18, 1305: 30, 1444: 30, 2720: 9,
        2855: 52, 2890: 20, 2967: 60,
    },
    "ethanol": {434: 9, 883: 75, 1052: 24, 1096: 21, 1276: 10, 1454: 32, 1483: 10, 2878: 50, 2928: 72, 2974: 40},
    "hexane": {
        317: 9, 371: 15, 823: 16, 868: 16, 894: 20, 1039: 14, 1080: 16, 1141: 8, 1303: 20, 1440: 32, 1457: 34,
        2858: 48, 2876: 72, 2908: 48, 2938: 62, 2963: 36,
    },
    "methylcyclohexane": {
        407: 11, 445: 18, 546: 18, 770: 70, 844: 18, 973: 11, 1033: 32, 1061: 11, 1165: 10, 1250: 14, 1265: 20,
        1346: 12, 1443: 32, 1459: 20, 2846: 60, 2868: 40, 2920: 58, 2935: 52,
    },
    "octane": {
        280: 14, 815: 7, 862: 10, 896: 15, 1064: 16, 1081: 19, 1137: 9, 1302: 28, 1439: 42, 1456: 33, 2852: 68,
        2875: 68, 2902: 56, 2935: 56, 2962: 28,
    },
    "toluene": {
        217: 15, 521: 16, 622: 6, 786: 60, 1004: 120, 1031: 32, 1156: 5, 1210: 24, 1379: 6, 1586: 6, 1605: 12,
        2920: 15, 2983: 4, 3056: 32,
    },
}
_TABLET = {
    "paracetamol": {
        329: 22, 391: 45, 465: 15, 504: 18, 651: 48, 711: 18, 797: 62, 834: 30, 858: 100, 968: 14, 1168: 62, 1237: 66,
        1278: 34, 1324: 96, 1371: 30, 1561: 42, 1611: 74, 1648: 70, 2931: 30, 3065: 34, 3102: 20,
    },
    "aspirin": {
        292: 22, 426: 24, 552: 26, 751: 70, 785: 24, 1045: 62, 1154: 24, 1191: 48, 1293: 42, 1606: 100, 1630: 36,
        1751: 16, 2940: 44, 3077: 46, 3092: 36,
    },
    "caffeine": {
        444: 22, 483: 26, 555: 100, 643: 18, 741: 34, 801: 14, 928: 10, 1071: 14, 1240: 22, 1284: 36, 1328: 84,
        1360: 38, 1408: 16, 1600: 36, 1656: 14, 1698: 36, 2957: 48, 3113: 14,
    },
    "lactose": {
        357: 100, 377: 66, 398: 36, 476: 74, 554: 18, 632: 20, 851: 52, 876: 42, 915: 28, 1019: 32, 1086: 78, 1120: 40,
        1141: 42, 1262: 36, 1326: 36, 1346: 40, 1380: 30, 1470: 24, 2888: 80, 2916: 56, 2978: 54,
    },
    "cellulose": {
        346: 20, 380: 56, 436: 28, 458: 28, 520: 16, 897: 16, 970: 10, 1096: 100, 1121: 76, 1152: 34, 1293: 16,
        1338: 34, 1379: 42, 1478: 18, 2895: 96, 2940: 40,
    },
}
CHALK = {282: 32, 712: 12, 1086: 100, 1436: 2}
# fmt: on


def lorentzians(bands: Mapping[int, int], shift_cm1: Floats) -> Floats:
    """On a faint flat background."""
    shapes = 1 / (1 + ((shift_cm1[:, None] - np.array(list(bands))) / _HALF_WIDTH_CM1) ** 2)
    return np.asarray(0.3 + shapes @ np.array(list(bands.values())))


def demo_csv(demo: Demo = "solvents") -> bytes:
    """A wide table."""
    shift_cm1 = np.arange(0.0, 4001.0, 2.0)
    lines = [",".join(["label", *(f"{x:g}" for x in shift_cm1)])]
    for chemical, bands in {"solvents": _SOLVENTS, "tablet": _TABLET}[demo].items():
        lines.append(",".join([chemical, *(f"{y:.5g}" for y in lorentzians(bands, shift_cm1))]))
    return "\n".join(lines).encode()
