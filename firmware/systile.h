// Runs a network on a Systile core with no operating system, heap or C library. It is C99 for little-endian
// processors. `systile export` writes this file and systile.c beside the network's own two.
//
//   #include "network.h"
//
//   static uint32_t get(void* base, uint32_t at) { return ((volatile uint32_t*)base)[at / 4]; }
//   static void put(void* base, uint32_t at, uint32_t value) { ((volatile uint32_t*)base)[at / 4] = value; }
//   static const systile_hooks hooks = {.context = (void*)0x80000000, .read = get, .write = put};
//   static _Alignas(4096) uint32_t memory[NETWORK_MEMORY_BYTES / 4];
//
//   systile_status classify(const float* picture, float* scores) {
//     systile_core core;
//     systile_status status =
//         systile_load(&core, &hooks, &network_program, memory, sizeof memory, (uintptr_t)memory);
//     if (!status) status = systile_set_input(&core, 0, picture, NETWORK_INPUT0_BYTES);
//     if (!status) status = systile_run(&core);
//     if (!status) status = systile_get_output(&core, 0, scores, NETWORK_OUTPUT0_BYTES);
//     return status;
//   }

#ifndef SYSTILE_H
#define SYSTILE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN: this is C.

#define SYSTILE_MAX_AXES 8
#define SYSTILE_MAX_INPUTS 32

typedef enum {
  SYSTILE_OK,
  SYSTILE_NO_CORE,       // the magic register is wrong
  SYSTILE_WRONG_CORE,    // the program is for another array or format, larger memories or a newer core
  SYSTILE_BAD_MEMORY,    // it is too small or not aligned
  SYSTILE_BAD_ARGUMENT,  // a missing hook, no such tensor, or a size that is not the tensor's
  SYSTILE_BAD_ORDER,     // such as a run without all its inputs, or an output without a run
  SYSTILE_NOT_A_NUMBER,  // an input holds NaN
  SYSTILE_OUT_OF_RANGE,  // the data are unlike the calibration's; the outputs can be read, but may be wrong
  SYSTILE_FAULT,         // the core stopped early: see `fault` in the report
  SYSTILE_TIMEOUT,       // the deadline passed, and the core was stopped
  SYSTILE_STUCK,         // the core ignores an abort, and may yet write to the memory: reset it and its bus
  SYSTILE_STATE_LOST     // a run stopped early, and may have written part of the state: call systile_reset
} systile_status;

typedef enum {
  SYSTILE_FLOAT32,
  SYSTILE_INT8,
  SYSTILE_UINT8,
  SYSTILE_INT16,
  SYSTILE_UINT16,
  SYSTILE_INT32
} systile_type;

// What the runtime needs of the system. Only `read` and `write` are required.
typedef struct {
  void* context;
  // A 32-bit register, by its offset in bytes. Neither may pass the memory accesses around it.
  uint32_t (*read)(void* context, uint32_t offset);
  void (*write)(void* context, uint32_t offset, uint32_t value);
  // Makes what the processor wrote visible to the core. Round the range out to whole cache lines.
  void (*clean)(void* context, void* begin, size_t bytes);
  // Makes what the core wrote visible to the processor. The range holds no dirty line.
  void (*invalidate)(void* context, void* begin, size_t bytes);
  // Called between two polls of a running core.
  void (*idle)(void* context);
} systile_hooks;

// One loop of the walk over a tensor's elements, in row-major order.
typedef struct {
  uint32_t extent;
  int32_t stride;        // in bytes of the variables
  int32_t scale_stride;  // in entries of `scales`
} systile_axis;

// Where a tensor lies in the variables, and as what levels: value = (level - zero_point) * scale.
typedef struct {
  systile_type stored;  // a stored float32 is the value itself
  uint32_t offset;      // of the first element, in bytes
  uint32_t axis_count;
  systile_axis axes[SYSTILE_MAX_AXES];  // outermost first
  const float* scales;
  uint32_t scale_count;
  int32_t zero_point;
  int32_t low, high;  // levels saturate at these
  int is_calibrated;  // so that saturating is no part of the model
} systile_layout;

typedef struct {
  const char* name;
  systile_type type;
  uint32_t rank;
  uint32_t shape[SYSTILE_MAX_AXES];
  uint32_t elements;
  // An output has one. An input has one for each form in which the core reads it.
  uint32_t layout_count;
  const systile_layout* layouts;
} systile_tensor;

// A tensor that the core keeps in the variables from one run to the next.
typedef struct {
  uint32_t offset, bytes;  // multiples of 4
  const uint32_t* initial;
} systile_state;

typedef struct {
  // The core that it needs.
  uint32_t isa_version, rows, columns, element_bits;
  uint32_t activation_bytes, weight_rows, accumulator_rows, parameter_rows;

  const uint32_t* code;
  const uint32_t* constants;
  uint32_t code_bytes, constants_bytes, variables_bytes;

  uint32_t input_count, output_count;
  const systile_tensor* inputs;
  const systile_tensor* outputs;

  uint64_t deadline_cycles;
  uint32_t saturation_limit;

  uint32_t state_count;
  const systile_state* states;
} systile_program;

// Of the last run.
typedef struct {
  uint64_t cycles;
  uint32_t saturated;  // values that the core clipped to a calibrated range
  uint32_t clipped;    // values of the inputs that lay outside their levels
  uint32_t fault;      // the Fault register
} systile_report;

// One program on one core, for one thread at a time. Several may take turns on a core, each with its memory.
typedef struct {
  systile_report report;
  // These start as the program's, and may be changed after systile_load.
  uint64_t deadline_cycles;
  uint32_t saturation_limit;

  // The rest is the runtime's own.
  const systile_hooks* hooks;
  const systile_program* program;
  uint8_t* variables;
  uint64_t bus_address;
  uint32_t inputs_set, inputs_out_of_range, clipped, phase, has_lost_state;
} systile_core;

// Checks the core's identity, stops any run, and copies the program into `memory`, which the core sees at
// `bus_address`, a multiple of 4,096. The hooks, the program and the memory must outlive `core`.
systile_status systile_load(systile_core* core, const systile_hooks* hooks, const systile_program* program,
                            void* memory, size_t bytes, uint64_t bus_address);

// Takes a whole tensor, row-major, in its `type`. A run may overwrite its inputs, so each run needs them all
// again; and an input may overwrite the last run's outputs, so read those first.
systile_status systile_set_input(systile_core* core, uint32_t index, const void* values, size_t bytes);
systile_status systile_get_output(const systile_core* core, uint32_t index, void* values, size_t bytes);

// The same, for levels in the layout's `stored` type, with no floating point. The tensor must have one
// layout.
systile_status systile_set_levels(systile_core* core, uint32_t index, const void* levels, size_t bytes);
systile_status systile_get_levels(const systile_core* core, uint32_t index, void* levels, size_t bytes);

// A run is a start and a wait, between which the processor is free. After SYSTILE_FAULT or SYSTILE_TIMEOUT
// the core is ready for new inputs, but a program with state needs systile_reset first.
systile_status systile_run(systile_core* core);
systile_status systile_start(systile_core* core);
systile_status systile_wait(systile_core* core);

// Each run of a program with state is the next step of a stream. This starts it again, as systile_load does.
systile_status systile_reset(systile_core* core);

const char* systile_status_text(systile_status status);

// NOLINTEND
#ifdef __cplusplus
}
#endif

#endif
