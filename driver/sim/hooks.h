#pragma once

// Included before every file of a simulator, so that Verilator's runtime neither prints on the host program's
// stdout nor ends its process. harness.cpp defines the replacements.

#define VL_PRINTF systile_print
#define VL_USER_FINISH
#define VL_USER_STOP
#define VL_USER_FATAL

int systile_print(const char* format, ...);

#include <verilated.h>

// Most of the array's time goes in signed arithmetic, and the runtime's own forms of it hide from the C++
// compiler what one or two instructions could do. Like them, these may leave rubbish above the result's
// width, which the generated code masks.
inline QData systile_extend(int bits, QData value) {
  return static_cast<QData>(static_cast<int64_t>(value << (64 - bits)) >> (64 - bits));
}
#define VL_EXTENDS_II(result_bits, bits, value) static_cast<IData>(systile_extend(bits, value))
#define VL_EXTENDS_QI(result_bits, bits, value) systile_extend(bits, value)
#define VL_EXTENDS_QQ(result_bits, bits, value) systile_extend(bits, value)
#define VL_MULS_III(bits, left, right) (static_cast<IData>(left) * static_cast<IData>(right))
#define VL_MULS_QQQ(bits, left, right) (static_cast<QData>(left) * static_cast<QData>(right))
