"""How an architecture's keys configure the RTL, as in isa/src/architecture.cpp. The linter uses it too."""

from typing import Any

ELEMENT_BITS = {"int8": 8, "int16": 16}
# Each of these keys sets the parameter of systile_top that has its name in capitals.
PARAMETER_KEYS = (
    "rows",
    "columns",
    "activation_banks",
    "activation_bank_bytes",
    "weight_rows",
    "accumulator_rows",
    "parameter_rows",
    "port_bits",
    "multiplier_bits",
    "ultra_ram",
    "vector_taps",
)


def rtl_parameters(keys: dict[str, Any]) -> dict[str, int]:
    parameters = {key.upper(): int(keys[key]) for key in PARAMETER_KEYS}
    parameters["ELEMENT_BITS"] = ELEMENT_BITS[keys["format"]]
    parameters["USE_DSP48E2"] = int(keys["part"]["family"] == "xcup" and keys["multiplier_bits"] == 27)
    return parameters


def rtl_macros(keys: dict[str, Any]) -> list[str]:
    options = {"SYSTILE_FOUR_PORTS": keys["ports"] == 4, "SYSTILE_DOUBLE_CLOCK": keys["double_clock"]}
    return [macro for macro, is_on in options.items() if is_on]
