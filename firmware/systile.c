#include "systile.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Systile's runtime needs a little-endian processor"
#endif

// The lines of systile_registers.h that are needed here.
#define SYSTILE_REGISTER_CONTROL 0x000U
#define SYSTILE_REGISTER_CODE_ADDRESS 0x010U
#define SYSTILE_REGISTER_CONSTANTS_ADDRESS 0x018U
#define SYSTILE_REGISTER_VARIABLES_ADDRESS 0x020U
#define SYSTILE_REGISTER_CODE_BYTES 0x028U
#define SYSTILE_REGISTER_CONSTANTS_BYTES 0x02CU
#define SYSTILE_REGISTER_VARIABLES_BYTES 0x030U
#define SYSTILE_REGISTER_MAGIC 0x100U
#define SYSTILE_REGISTER_ISA_VERSION 0x104U
#define SYSTILE_REGISTER_ROWS 0x108U
#define SYSTILE_REGISTER_COLUMNS 0x10CU
#define SYSTILE_REGISTER_ELEMENT_BITS 0x110U
#define SYSTILE_REGISTER_ACTIVATION_BANKS 0x114U
#define SYSTILE_REGISTER_ACTIVATION_BANK_BYTES 0x118U
#define SYSTILE_REGISTER_WEIGHT_ROWS 0x11CU
#define SYSTILE_REGISTER_ACCUMULATOR_ROWS 0x120U
#define SYSTILE_REGISTER_PARAMETER_ROWS 0x124U
#define SYSTILE_REGISTER_FAULT 0x140U
#define SYSTILE_REGISTER_SATURATED 0x148U
#define SYSTILE_REGISTER_CYCLES 0x160U
#define SYSTILE_CONTROL_START 0x001U
#define SYSTILE_CONTROL_IDLE 0x004U
#define SYSTILE_CONTROL_ABORT 0x100U
#define SYSTILE_FAULT_ABORTED 0x007U
#define SYSTILE_MAGIC 0x53595354U
#define SYSTILE_BUFFER_ALIGNMENT 0x1000U

// Time for the bursts in flight to finish after an abort. A poll takes at least a cycle.
#define DRAIN_POLLS 200000U

enum { UNLOADED, TAKING_INPUTS, RUNNING, FINISHED };

// Registers

static uint32_t get(const systile_core* core, uint32_t offset) {
  return core->hooks->read(core->hooks->context, offset);
}

static void put(const systile_core* core, uint32_t offset, uint32_t value) {
  core->hooks->write(core->hooks->context, offset, value);
}

static void put_address(const systile_core* core, uint32_t offset, uint64_t address) {
  put(core, offset, (uint32_t)address);
  put(core, offset + 4, (uint32_t)(address >> 32));
}

// The high word comes first, so that a carry between the two reads cannot make the count too large.
static uint64_t get_cycles(const systile_core* core) {
  const uint64_t high = get(core, SYSTILE_REGISTER_CYCLES + 4);
  return high << 32 | get(core, SYSTILE_REGISTER_CYCLES);
}

static int fits(const systile_core* core, const systile_program* program) {
  return get(core, SYSTILE_REGISTER_ISA_VERSION) >= program->isa_version &&
         get(core, SYSTILE_REGISTER_ROWS) == program->rows &&
         get(core, SYSTILE_REGISTER_COLUMNS) == program->columns &&
         get(core, SYSTILE_REGISTER_ELEMENT_BITS) == program->element_bits &&
         get(core, SYSTILE_REGISTER_ACTIVATION_BANKS) * get(core, SYSTILE_REGISTER_ACTIVATION_BANK_BYTES) >=
             program->activation_bytes &&
         get(core, SYSTILE_REGISTER_WEIGHT_ROWS) >= program->weight_rows &&
         get(core, SYSTILE_REGISTER_ACCUMULATOR_ROWS) >= program->accumulator_rows &&
         get(core, SYSTILE_REGISTER_PARAMETER_ROWS) >= program->parameter_rows;
}

// Whether the core is now idle. An idle core ignores the abort.
static int stop(const systile_core* core) {
  put(core, SYSTILE_REGISTER_CONTROL, SYSTILE_CONTROL_ABORT);
  for (uint32_t poll = 0; poll < DRAIN_POLLS; ++poll) {
    if (get(core, SYSTILE_REGISTER_CONTROL) & SYSTILE_CONTROL_IDLE) return 1;
  }
  return 0;
}

// Memory: the code, the constants and the variables, each in whole pages

static uint32_t in_pages(uint32_t bytes) {
  return (bytes + SYSTILE_BUFFER_ALIGNMENT - 1) & ~(SYSTILE_BUFFER_ALIGNMENT - 1);
}

static void clean(const systile_core* core, void* begin, size_t bytes) {
  if (core->hooks->clean) core->hooks->clean(core->hooks->context, begin, bytes);
}

// Fills the pages of a buffer, and returns their end. Volatile keeps the loops from becoming library calls.
static uint32_t* fill(uint32_t* pages, uint32_t buffer_bytes, const uint32_t* words, uint32_t bytes) {
  volatile uint32_t* to = pages;
  uint32_t* const end = pages + in_pages(buffer_bytes) / 4;
  for (uint32_t i = 0; i < bytes / 4; ++i) *to++ = words[i];
  while (to != end) *to++ = 0;
  return end;
}

systile_status systile_load(systile_core* core, const systile_hooks* hooks, const systile_program* program,
                            void* memory, size_t bytes, uint64_t bus_address) {
  core->phase = UNLOADED;
  core->hooks = hooks;
  core->program = program;
  core->bus_address = bus_address;
  core->deadline_cycles = program->deadline_cycles;
  core->saturation_limit = program->saturation_limit;
  core->report.cycles = core->report.saturated = core->report.clipped = core->report.fault = 0;
  core->inputs_set = core->inputs_out_of_range = core->clipped = 0;

  if (!hooks || !hooks->read || !hooks->write) return SYSTILE_BAD_ARGUMENT;
  const uint64_t needed = (uint64_t)in_pages(program->code_bytes) + in_pages(program->constants_bytes) +
                          in_pages(program->variables_bytes);
  if (bytes < needed || (uintptr_t)memory % 4 != 0 || bus_address % SYSTILE_BUFFER_ALIGNMENT != 0) {
    return SYSTILE_BAD_MEMORY;
  }
  if (get(core, SYSTILE_REGISTER_MAGIC) != SYSTILE_MAGIC) return SYSTILE_NO_CORE;
  if (!fits(core, program)) return SYSTILE_WRONG_CORE;
  if (!stop(core)) return SYSTILE_STUCK;

  uint32_t* next = fill((uint32_t*)memory, program->code_bytes, program->code, program->code_bytes);
  next = fill(next, program->constants_bytes, program->constants, program->constants_bytes);
  core->variables = (uint8_t*)next;
  fill(next, program->variables_bytes, NULL, 0);
  clean(core, memory, (size_t)needed);
  core->phase = TAKING_INPUTS;
  return systile_reset(core);
}

systile_status systile_reset(systile_core* core) {
  if (core->phase != TAKING_INPUTS && core->phase != FINISHED) return SYSTILE_BAD_ORDER;
  for (uint32_t index = 0; index < core->program->state_count; ++index) {
    const systile_state* state = &core->program->states[index];
    uint32_t* const words = (uint32_t*)(void*)(core->variables + state->offset);
    for (uint32_t i = 0; i < state->bytes / 4; ++i) ((volatile uint32_t*)words)[i] = state->initial[i];
    clean(core, words, state->bytes);
  }
  core->has_lost_state = 0;
  return SYSTILE_OK;
}

// Tensors

typedef union {
  int32_t integer;
  uint32_t bits;
  float real;
} number;

static uint32_t width_of(systile_type type) {
  if (type == SYSTILE_INT8 || type == SYSTILE_UINT8) return 1;
  return type == SYSTILE_INT16 || type == SYSTILE_UINT16 ? 2 : 4;
}

// Byte by byte, so that the caller's data need no alignment.
static number load(const uint8_t* from, systile_type type) {
  number value = {0};
  for (uint32_t i = width_of(type); i-- > 0;) value.bits = value.bits << 8 | from[i];
  if (type == SYSTILE_INT8) value.integer = (value.integer ^ 0x80) - 0x80;
  if (type == SYSTILE_INT16) value.integer = (value.integer ^ 0x8000) - 0x8000;
  return value;
}

static void store(uint8_t* to, systile_type type, number value) {
  for (uint32_t i = width_of(type); i-- > 0; value.bits >>= 8) *to++ = (uint8_t)value.bits;
}

typedef struct {
  const systile_layout* layout;
  uint32_t offset, scale;
  uint32_t index[SYSTILE_MAX_AXES];
} walk;

static void begin_walk(walk* at, const systile_layout* layout) {
  at->layout = layout;
  at->offset = layout->offset;
  at->scale = 0;
  for (uint32_t axis = 0; axis < layout->axis_count; ++axis) ((volatile uint32_t*)at->index)[axis] = 0;
}

static void step(walk* at) {
  for (uint32_t axis = at->layout->axis_count; axis-- > 0;) {
    const systile_axis* loop = &at->layout->axes[axis];
    at->offset += (uint32_t)loop->stride;
    at->scale += (uint32_t)loop->scale_stride;
    if (++at->index[axis] < loop->extent) return;
    at->index[axis] = 0;
    at->offset -= loop->extent * (uint32_t)loop->stride;
    at->scale -= loop->extent * (uint32_t)loop->scale_stride;
  }
}

// Hands the bytes from a layout's lowest element to its highest to a cache hook.
static void keep_up(const systile_core* core, const systile_layout* layout,
                    void (*hook)(void*, void*, size_t)) {
  uint32_t begin = layout->offset;
  uint32_t end = begin + width_of(layout->stored);
  for (uint32_t axis = 0; axis < layout->axis_count; ++axis) {
    const systile_axis* loop = &layout->axes[axis];
    *(loop->stride < 0 ? &begin : &end) += (loop->extent - 1) * (uint32_t)loop->stride;
  }
  if (hook) hook(core->hooks->context, core->variables + begin, end - begin);
}

static int32_t clamp(int32_t level, int32_t low, int32_t high) {
  return level < low ? low : level > high ? high : level;
}

// To the nearest integer, ties to even, and at most 2^24, which is far outside any levels.
static int32_t round_to_even(float real) {
  number value;
  value.real = real;
  const uint32_t exponent = value.bits >> 23 & 0xFF;
  const uint32_t mantissa = (value.bits & 0x7FFFFF) | 0x800000;
  uint32_t whole = exponent < 126 ? 0 : 1U << 24;
  if (exponent >= 126 && exponent < 150) {
    const uint32_t shift = 150 - exponent;
    whole = (mantissa + (1U << (shift - 1)) - 1 + (mantissa >> shift & 1)) >> shift;
  }
  return value.bits >> 31 ? -(int32_t)whole : (int32_t)whole;
}

// Turns a value into a level, or a level into a value. Passing them by pointer lets the linker drop the
// floating point from firmware that uses only levels.
typedef number (*conversion)(number from, systile_type type, const walk* at);

static number quantise(number value, systile_type type, const walk* at) {
  const systile_layout* layout = at->layout;
  const float real = type == SYSTILE_FLOAT32 ? value.real : (float)value.integer;
  value.integer = round_to_even(real / layout->scales[at->scale]) + layout->zero_point;
  return value;
}

static number dequantise(number level, systile_type type, const walk* at) {
  const systile_layout* layout = at->layout;
  level.integer = clamp(level.integer, layout->low, layout->high) - layout->zero_point;
  if (type == SYSTILE_FLOAT32) level.real = (float)level.integer * layout->scales[at->scale];
  return level;
}

// Limited so that a sum over any tensor fits.
static uint64_t square(int32_t steps) {
  const int64_t limited = clamp(steps, -(1 << 17), 1 << 17);
  return (uint64_t)(limited * limited);
}

static systile_status write_layout(systile_core* core, uint32_t index, const systile_layout* layout,
                                   const uint8_t* from, systile_type type, conversion convert) {
  uint64_t signal = 0, lost = 0;
  walk at;
  begin_walk(&at, layout);
  for (uint32_t left = core->program->inputs[index].elements; left > 0; --left, step(&at)) {
    number value = load(from, type);
    from += width_of(type);
    if (layout->stored != SYSTILE_FLOAT32 && layout->stored != SYSTILE_INT32) {
      if (type == SYSTILE_FLOAT32 && value.bits << 1 > 0xFF000000U) return SYSTILE_NOT_A_NUMBER;
      const int32_t level = (convert ? convert(value, type, &at) : value).integer;
      value.integer = clamp(level, layout->low, layout->high);
      signal += square(level - layout->zero_point);
      if (value.integer != level) {
        lost += square(level - value.integer);
        ++core->clipped;
      }
    }
    store(core->variables + at.offset, layout->stored, value);
  }
  // Calibration clips rare extremes on purpose, so a loss 21 dB below the signal is normal.
  if (layout->is_calibrated && lost > signal >> 7) core->inputs_out_of_range |= (uint32_t)1 << index;
  keep_up(core, layout, core->hooks->clean);
  return SYSTILE_OK;
}

// Whether the caller's bytes are a whole tensor, of values if there is a conversion and else of levels.
static int is_whole(const systile_tensor* tensor, size_t bytes, conversion convert) {
  if (!convert && tensor->layout_count != 1) return 0;
  return bytes == (size_t)tensor->elements * width_of(convert ? tensor->type : tensor->layouts->stored);
}

static systile_status set(systile_core* core, uint32_t index, const void* from, size_t bytes,
                          conversion convert) {
  if (core->phase != TAKING_INPUTS && core->phase != FINISHED) return SYSTILE_BAD_ORDER;
  if (index >= core->program->input_count) return SYSTILE_BAD_ARGUMENT;
  const systile_tensor* tensor = &core->program->inputs[index];
  if (!from || !is_whole(tensor, bytes, convert)) return SYSTILE_BAD_ARGUMENT;
  const uint32_t bit = (uint32_t)1 << index;
  core->phase = TAKING_INPUTS;
  core->inputs_set &= ~bit;
  core->inputs_out_of_range &= ~bit;
  if (core->inputs_set == 0) core->clipped = 0;
  for (uint32_t i = 0; i < tensor->layout_count; ++i) {
    const systile_layout* layout = &tensor->layouts[i];
    const systile_type type = convert ? tensor->type : layout->stored;
    const systile_status status = write_layout(core, index, layout, (const uint8_t*)from, type, convert);
    if (status != SYSTILE_OK) return status;
  }
  core->inputs_set |= bit;
  return SYSTILE_OK;
}

static systile_status fetch(const systile_core* core, uint32_t index, void* values, size_t bytes,
                            conversion convert) {
  if (core->phase != FINISHED) return SYSTILE_BAD_ORDER;
  if (index >= core->program->output_count) return SYSTILE_BAD_ARGUMENT;
  const systile_tensor* tensor = &core->program->outputs[index];
  if (!values || !is_whole(tensor, bytes, convert)) return SYSTILE_BAD_ARGUMENT;
  const systile_layout* layout = tensor->layouts;
  const systile_type type = convert ? tensor->type : layout->stored;
  uint8_t* to = (uint8_t*)values;
  walk at;
  begin_walk(&at, layout);
  keep_up(core, layout, core->hooks->invalidate);
  for (uint32_t left = tensor->elements; left > 0; --left, step(&at), to += width_of(type)) {
    const number level = load(core->variables + at.offset, layout->stored);
    store(to, type, convert && layout->stored != SYSTILE_FLOAT32 ? convert(level, type, &at) : level);
  }
  return SYSTILE_OK;
}

systile_status systile_set_input(systile_core* core, uint32_t index, const void* values, size_t bytes) {
  return set(core, index, values, bytes, quantise);
}

systile_status systile_set_levels(systile_core* core, uint32_t index, const void* levels, size_t bytes) {
  return set(core, index, levels, bytes, NULL);
}

systile_status systile_get_output(const systile_core* core, uint32_t index, void* values, size_t bytes) {
  return fetch(core, index, values, bytes, dequantise);
}

systile_status systile_get_levels(const systile_core* core, uint32_t index, void* levels, size_t bytes) {
  return fetch(core, index, levels, bytes, NULL);
}

// Runs

systile_status systile_start(systile_core* core) {
  if (core->phase != TAKING_INPUTS) return SYSTILE_BAD_ORDER;
  if (core->has_lost_state) return SYSTILE_STATE_LOST;
  const systile_program* program = core->program;
  for (uint32_t index = 0; index < program->input_count; ++index) {
    if (!(core->inputs_set >> index & 1)) return SYSTILE_BAD_ORDER;
  }
  if (!(get(core, SYSTILE_REGISTER_CONTROL) & SYSTILE_CONTROL_IDLE)) return SYSTILE_BAD_ORDER;
  const uint64_t constants = core->bus_address + in_pages(program->code_bytes);
  put_address(core, SYSTILE_REGISTER_CODE_ADDRESS, core->bus_address);
  put_address(core, SYSTILE_REGISTER_CONSTANTS_ADDRESS, constants);
  put_address(core, SYSTILE_REGISTER_VARIABLES_ADDRESS, constants + in_pages(program->constants_bytes));
  put(core, SYSTILE_REGISTER_CODE_BYTES, program->code_bytes);
  put(core, SYSTILE_REGISTER_CONSTANTS_BYTES, program->constants_bytes);
  put(core, SYSTILE_REGISTER_VARIABLES_BYTES, program->variables_bytes);
  put(core, SYSTILE_REGISTER_CONTROL, SYSTILE_CONTROL_START);
  core->inputs_set = 0;
  core->phase = RUNNING;
  return SYSTILE_OK;
}

// The core's own counter is the clock. It stands still after a fault, so polls are counted too.
static systile_status poll_until_idle(systile_core* core) {
  for (uint64_t polls = 0;; ++polls) {
    const int is_late = polls >= core->deadline_cycles || get_cycles(core) >= core->deadline_cycles;
    if (get(core, SYSTILE_REGISTER_CONTROL) & SYSTILE_CONTROL_IDLE) return SYSTILE_OK;
    if (is_late) return stop(core) ? SYSTILE_TIMEOUT : SYSTILE_STUCK;
    if (core->hooks->idle) core->hooks->idle(core->hooks->context);
  }
}

systile_status systile_wait(systile_core* core) {
  if (core->phase != RUNNING) return SYSTILE_BAD_ORDER;
  const systile_status status = poll_until_idle(core);
  systile_report* report = &core->report;
  report->cycles = get_cycles(core);
  report->saturated = get(core, SYSTILE_REGISTER_SATURATED);
  report->clipped = core->clipped;
  report->fault = get(core, SYSTILE_REGISTER_FAULT);
  // A reset leaves the core idle with no fault, but clears its arguments.
  if (get(core, SYSTILE_REGISTER_VARIABLES_BYTES) != core->program->variables_bytes) {
    report->fault = SYSTILE_FAULT_ABORTED;
  }
  core->phase = status == SYSTILE_STUCK ? UNLOADED : TAKING_INPUTS;
  core->has_lost_state = core->program->state_count > 0 && (status != SYSTILE_OK || report->fault != 0);
  if (status != SYSTILE_OK) return status;
  if (report->fault != 0) return SYSTILE_FAULT;
  core->phase = FINISHED;
  const int is_out_of_range = core->inputs_out_of_range != 0 || report->saturated > core->saturation_limit;
  return is_out_of_range ? SYSTILE_OUT_OF_RANGE : SYSTILE_OK;
}

systile_status systile_run(systile_core* core) {
  const systile_status status = systile_start(core);
  return status != SYSTILE_OK ? status : systile_wait(core);
}

const char* systile_status_text(systile_status status) {
  // clang-format off
  switch (status) {
    case SYSTILE_OK: return "no error";
    case SYSTILE_NO_CORE: return "no Systile core answers";
    case SYSTILE_WRONG_CORE: return "the program is for another architecture, or for a newer core";
    case SYSTILE_BAD_MEMORY: return "the memory is too small or not aligned";
    case SYSTILE_BAD_ARGUMENT: return "a hook, an index or a size is wrong";
    case SYSTILE_BAD_ORDER: return "the calls are out of order";
    case SYSTILE_NOT_A_NUMBER: return "an input holds NaN";
    case SYSTILE_OUT_OF_RANGE: return "values lie outside their calibrated range";
    case SYSTILE_FAULT: return "the core stopped with a fault";
    case SYSTILE_TIMEOUT: return "the deadline passed";
    case SYSTILE_STUCK: return "the core needs a reset";
    case SYSTILE_STATE_LOST: return "the state needs a reset";
  }
  // clang-format on
  return "unknown status";
}
