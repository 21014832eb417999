// Architecture files, the presets and .stp files.

#include <systile/isa/device.h>
#include <systile/isa/file.h>
#include <systile/isa/program.h>
#include <zlib.h>

#include <cmath>
#include <cstring>

#include "host/helpers.h"
#include "support/architectures.h"

namespace systile::test {
namespace {

Architecture parsed(const std::string& json) { return parse_architecture(json, "my.json"); }

TEST(Presets, HaveTheArraysAndMemoriesThatTheirBoardsPromise) {
  std::vector<std::string> found;
  for (const std::string& name : preset_names()) {
    const Architecture a = load_architecture(name);
    EXPECT_EQ(a.name, name);
    EXPECT_EQ(parsed(to_json(a)), a);
    found.push_back(fmt::format("{} {}x{} int{} {} {} {}/{} {} {}", name, a.rows, a.columns, a.element_bits(),
                                a.port_bits, a.dram_bytes_per_cycle, a.dram_read_latency,
                                a.dram_write_latency, a.dram_bursts_in_flight, a.clock_mhz));
  }
  EXPECT_THAT(found, testing::IsSupersetOf(
                         {"pynq-z2 16x16 int8 64 11 48/24 8 150", "ultra96 16x16 int16 128 12 80/40 8 300",
                          "zcu104 32x32 int16 128 32 80/40 8 300", "kv260 32x64 int8 128 48 80/40 8 300",
                          "kv260-2x 64x64 int8 128 48 80/40 8 300", "u50 64x64 int8 512 47 80/40 16 300"}));
}

TEST(Presets, AreFoundInAnyCaseOrSuggested) {
  EXPECT_EQ(load_architecture("KV260").name, "kv260");
  expect_error([] { load_architecture("pynq_z2"); }, "neither a preset nor a file; did you mean 'pynq-z2'?");
  expect_error([] { load_architecture("something"); }, "the choices are ecpix5, kv260, ");
  expect_error([] { load_architecture("kv260.json"); }, "kv260.json: no such file");
}

TEST(ArchitectureFile, ChangesOnlyWhatItNames) {
  EXPECT_EQ(parsed("{}"), Architecture{});
  Architecture expected = load_architecture("kv260");
  expected.name = "custom";
  expected.rows = 8;
  expected.part.dsps = 99;
  EXPECT_EQ(parsed(R"({"rows": 8, "extends": "kv260", "part": {"dsps": 99}})"), expected);
}

TEST(ArchitectureFile, IsReadAsWindowsSavesIt) {
  const ScratchFolder folder;
  write_file_atomically(folder.path() / "My Array.JSON",
                        "\xEF\xBB\xBF{\r\n\t\"extends\": \"ZCU104\",\r\n\t\"format\": \"INT8\"\r\n}\r\n\r\n");
  const Architecture architecture = load_architecture(folder.path() / "My Array.JSON");
  EXPECT_EQ(architecture.rows, 32);
  EXPECT_EQ(architecture.format, NumberFormat::Int8);
}

TEST(ArchitectureFile, IsReadAsPeopleTypeIt) {
  const Architecture clean =
      parsed(R"({"name": "a // b", "rows": 8, "weight_rows": 1024, "part": {"dsps": 9}})");
  EXPECT_EQ(clean.name, "a // b");
  EXPECT_EQ(parsed(R"(// A 7" board {{{{{{{{{{{{{{{{{{{{
                      {"version": 1.0, "name": "a // b", /* "rows": 4, */ "rows": 8.0,  // half
                       "weight_rows": 1.024e3, "_comment": 1, "//": "", "part": {"comment": "", "dsps": 9.00}}
                      // The end)"),
            clean);
}

TEST(ArchitectureFile, ErrorsNameTheFileTheKeyAndTheWayOut) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is not valid JSON"},
      {"{\"rows\": 8,\n}",
       "is not valid JSON: parse error at line 2, column 1: syntax error while parsing object key - "
       "unexpected '}'; expected string literal; remove the comma after the last item"},
      {"{\n\n# rows\n}", "is not valid JSON: parse error at line 3"},
      {"{} /* open", "is not valid JSON"},
      {"\xff\xfe{", "is in UTF-16"},
      {"/* \" */" + std::string(5000, '['), "its JSON is nested too deeply"},
      {"[]", "must hold a JSON object"},
      {std::string(5000, '['), "its JSON is nested too deeply"},
      {std::string(70000, ' '), "is too large"},
      {R"({"version": 2})", "has version 2, but this Systile reads architecture files of version 1"},
      {R"({"colums": 8})", "'colums' is not a key; did you mean 'columns'?"},
      {R"({"Rows": 8})", "'Rows' is not a key; did you mean 'rows'?"},
      {R"({"part": {"lut": 8}})", "'part.lut' is not a key; did you mean 'luts'?"},
      {R"({"rows": 8, "part": {}, "rows": 16})", "has the key 'rows' twice"},
      {R"({"extends": "kv26"})", "'extends' is 'kv26', which is not a preset; did you mean 'kv260'?"},
      {R"({"rows": "8"})", R"('rows' is "8"; it must be a whole number)"},
      {R"({"rows": 8.5})", "'rows' is 8.5; it must be a whole number"},
      {R"({"rows": 18446744073709551615})", "'rows' is 18446744073709551615; it must be a whole number"},
      {R"({"rows": 1e30})", "'rows' is 1e+30; it must be a whole number"},
      {R"({"dram_bursts_in_flight": 0})", "'dram_bursts_in_flight' is 0; it must be from 1"},
      {R"({"rows": 12})", "'rows' is 12; it must be a power of two from 4 to 64"},
      {R"({"columns": 128})", "'columns' is 128; it must be a power of two from 4 to 64"},
      {R"({"format": "fp16"})", R"('format' is "fp16"; it must be "int8" or "int16")"},
      {R"({"ultra_ram": 1})", "'ultra_ram' is 1; it must be true or false"},
      {R"({"activation_banks": 0})", "'activation_banks' is 0; it must be from 1 to 16"},
      {R"({"activation_bank_bytes": 2097152})",
       "'activation_banks' times 'activation_bank_bytes' is 8388608"},
      {R"({"multiplier_bits": 20})", "'multiplier_bits' is 20; it must be 18, 25 or 27"},
      {R"({"dram_bytes_per_cycle": 0})", "'dram_bytes_per_cycle' is 0; it must be from 1"},
      {R"({"clock_mhz": 0})", "'clock_mhz' is 0; it must be positive"},
      {R"({"part": "XC7Z020"})", R"('part' is "XC7Z020"; it must be an object)"},
      {R"({"energy": {"mac": -1}})", "'energy.mac' is -1; it must not be negative"}};
  for (const auto& wrong : cases) expect_error([&] { parsed(wrong.first); }, "my.json: " + wrong.second);
}

TEST(StoredFormats, AnArchitectureFileOfVersion1Opens) {
  // clang-format off
  Architecture expected{"every-key", 8, 32, NumberFormat::Int16, 3, 32768, 2048, 128, 1024, 256, 27, true,
                        20, 60, 30, 16, 212.5, {"XCZU3EG", "xcup", 70560, 360, 216, 7}, {0.5, 2.5, 1.25, 80}};
  // clang-format on
  expected.vector_taps = 3;  // from the preset that it extends
  EXPECT_EQ(load_architecture(SYSTILE_SOURCE_DIR "/tests/fixtures/v1/architecture.json"), expected);
}

TEST(Compatibility, NeedsTheSameArrayAndMemoriesAtLeastAsLarge) {
  Identity device = identity_of(int8_square());
  device.weight_rows *= 2;
  device.port_bits *= 2;
  EXPECT_NO_THROW(require_compatible(int8_square(), device));
  expect_error([&] { require_compatible(int8_tall(), device); }, "(program: 16 rows, device: 8)");
  device.accumulator_rows = 32;
  expect_error([&] { require_compatible(int8_square(), device); }, "64 accumulator rows, device: 32");
  device.isa_version = 0;
  expect_error([&] { require_compatible(int8_square(), device); }, "the device is too old");
}

/// Every field has a value of its own.
Program small_program() {
  const TensorSpec input{"caf\xC3\xA9 \"x\"\n", DType::Float32, {2, 3}};
  const TensorSpec output{"not UTF-8: \xFF", DType::Float16, {}};
  const std::vector<isa::Instruction> code{{isa::Load{.transfer = {0, 0, 6}}}, {isa::Store{{64, 0, 2}}, {1}}};
  return {int8_square(),
          {input},
          {output},
          {AcceleratorSegment{{{input, DType::Int8, 0.1F, -3, 2, {3, 2}, {1, 8}}},
                              {{output, DType::Float16, 1, 0, 64, {}, {}}},
                              isa::encode(code),
                              {0, 0}},
           HostSegment{std::string("no\0des", 6)}},
          {std::byte{1}, std::byte{0}, std::byte{255}},
          128,
          {1, 2, 3, 4, 5, 0.1, 7, 1e10 / 3, 9, 0.7},
          {{"conv", "Conv", 11, 12, 13, 14, "m0=1", "array"}},
          {{"last", "Softmax", "why"}},
          {{output.name, 31.5}},
          {{"sum", 0, 0.25F, -40, 35, true}, {input.name, RangeCheck::kOnHost}},
          ImageOptions{ImageFit::Crop, 256, 0.5F, {1, 2, 3}, {4}},
          true,
          {input.name},
          {},
          {},
          {},
          {}};
}

void expect_refused(const std::string& bytes, const std::string& reason) {
  expect_error([&] { parse_program(bytes, "net.stp"); }, reason);
}

TEST(ProgramFile, ComesBackWholeAndWithTheSameBytes) {
  const ScratchFolder folder;
  const Program original = small_program();
  save_program(original, folder.path() / "net.stp");
  const Program loaded = load_program(folder.path() / "net.stp");
  EXPECT_EQ(serialize(loaded), read_file(folder.path() / "net.stp", 1 << 20));

  EXPECT_EQ(loaded.architecture, original.architecture);
  EXPECT_EQ(loaded.inputs.at(0).name, original.inputs[0].name);
  EXPECT_EQ(loaded.outputs.at(0).name, original.outputs[0].name);
  EXPECT_THAT(loaded.stats, testing::FieldsAre(1, 2, 3, 4, 5, 0.1, 7, 1e10 / 3, 9, 0.7));
  EXPECT_THAT(loaded.layers.at(0), testing::FieldsAre("conv", "Conv", 11, 12, 13, 14, "m0=1", "array"));
  EXPECT_THAT(loaded.host_ops.at(0), testing::FieldsAre("last", "Softmax", "why"));
  EXPECT_THAT(loaded.quality.at(0), testing::FieldsAre(original.outputs[0].name, 31.5));
  EXPECT_THAT(loaded.range_checks.at(0), testing::FieldsAre("sum", 0, 0.25F, -40, 35, true));
  EXPECT_EQ(loaded.preprocessing, original.preprocessing);
  EXPECT_TRUE(loaded.assumes_ranges);
  EXPECT_EQ(loaded.constants, original.constants);
  EXPECT_EQ(loaded.variables_bytes, 128);
  const auto& segment = std::get<AcceleratorSegment>(loaded.segments.at(0));
  EXPECT_THAT(segment.inputs.at(0),
              testing::FieldsAre(testing::_, DType::Int8, 0.1F, -3, 2, Ints{3, 2}, Ints{1, 8}));
  EXPECT_EQ(segment.code, std::get<AcceleratorSegment>(original.segments[0]).code);
  EXPECT_EQ(std::get<HostSegment>(loaded.segments.at(1)).subgraph, std::string("no\0des", 6));
}

TEST(ProgramFile, EveryTruncationIsRefused) {
  const std::string bytes = serialize(small_program());
  for (size_t size = 1; size < bytes.size(); ++size)
    expect_refused(bytes.substr(0, size), "net.stp: is truncated");
}

TEST(ProgramFile, EveryChangedByteIsRefused) {
  const std::string bytes = serialize(small_program());
  for (size_t place = 0; place < bytes.size(); ++place) {
    std::string damaged = bytes;
    damaged[place] ^= 1 << place % 8;
    expect_refused(damaged, "net.stp: ");
  }
}

TEST(ProgramFile, SaysWhatElseAFileIs) {
  std::string bytes = serialize(small_program());
  expect_refused("", "is not a Systile program");
  expect_refused("\x93NUMPY", "is not a Systile program");
  expect_refused(bytes + "\n", "1 bytes follow its end");
  bytes[8] = 3;
  expect_refused(bytes, "has format version 3, but this Systile reads 1 to 2");
}

/// With a text of its header replaced by another as long, and the checksum put right.
std::string edited(const std::string& from, const std::string& to) {
  std::string bytes = serialize(small_program());
  bytes.replace(bytes.find(from), to.size(), to);
  const uint32_t sum = crc32_z(0, reinterpret_cast<const Bytef*>(&bytes[16]), bytes.size() - 16);
  std::memcpy(&bytes[12], &sum, sizeof sum);
  return bytes;
}

TEST(ProgramFile, ARightChecksumDoesNotExcuseWrongContents) {
  expect_refused(edited(R"("macs")", R"("mecs")"), "its header lacks a 'macs'");
  expect_refused(edited(R"("zero_point":-3)", R"("zero_point":[])"), "a wrong value for 'zero_point'");
  expect_refused(edited(R"("constants_bytes":3)", R"("constants_bytes":2)"), "1 bytes belong to no section");
  expect_refused(edited(R"("constants_bytes":3)", R"("constants_bytes":4)"), "it ends too early");
  expect_refused(edited(R"("rows":8)", R"("rows":9)"), "'rows' is 9");
  expect_refused(edited(R"("variables_bytes":128)", R"("variables_bytes": 65)"),
                 "bytes 64 to 65 are outside");
  expect_refused(edited(R"("extents":[3,2])", R"("extents":[3,3])"), "does not fill the extents 3x3");

  Program program = small_program();
  auto& segment = std::get<AcceleratorSegment>(program.segments[0]);
  segment.layer_of = {0, 1};
  expect_refused(serialize(program), "belongs to layer 1 of 1");
  segment.code = {0x77};
  expect_refused(serialize(program), "unknown opcode");
}

TEST(ProgramFile, QualityRangeChecksAndPreprocessingAreValidated) {
  const std::vector<std::pair<void (*)(Program&), std::string>> flaws{
      {[](Program& p) { p.quality.emplace_back(); }, "the quality of 2 outputs, but has 1"},
      {[](Program& p) { p.quality[0].sqnr_db = NAN; }, "a wrong value for 'sqnr_db'"},
      {[](Program& p) { p.range_checks[0].layer = 1; }, "'sum' belongs to layer 1 of 1"},
      {[](Program& p) { p.range_checks[0].layer = -2; }, "'sum' belongs to layer -2 of 1"},
      {[](Program& p) { p.range_checks[0].step = -1; }, "'sum' has a step of -1"},
      {[](Program& p) { p.range_checks[0].step = INFINITY; }, "a wrong value for 'step'"},
      {[](Program& p) { p.range_checks[0].seen_max = INFINITY; }, "a wrong value for 'seen_max'"},
      {[](Program& p) { p.preprocessing.emplace().shorter_side = -1; }, "a shorter side of -1"},
      {[](Program& p) {
         p.preprocessing.emplace().deviation = {1, 0};
       },
       "a deviation of 0"}};
  for (const auto& flaw : flaws) {
    Program program = small_program();
    flaw.first(program);
    expect_refused(serialize(program), flaw.second);
    EXPECT_THROW(validate(program), Error) << flaw.second;
  }
}

TEST(StoredFormats, AProgramOfVersion1KeepsItsMemory) {
  const Program program = load_program(SYSTILE_SOURCE_DIR "/tests/fixtures/v1/program.stp");
  EXPECT_EQ(program.architecture.dram_read_latency, 48);
  EXPECT_EQ(program.architecture.dram_bursts_in_flight, 16);
}

}  // namespace
}  // namespace systile::test
