// The .stp file; docs/formats.md is its manual.

#include <systile/base/bytes.h>
#include <systile/isa/device.h>
#include <systile/isa/file.h>
#include <systile/isa/program.h>
#include <zlib.h>

#include <utility>

#include "json_text.h"
#include "migrations.h"

namespace systile {
namespace {

constexpr std::string_view kMagic = "\x89STP\r\n\x1a\n";
constexpr uint32_t kFormatVersion = 2;
/// The magic, the version and the checksum, which covers all that follows it.
constexpr size_t kUncheckedBytes = 16;
constexpr size_t kPreambleBytes = 32;
constexpr uint64_t kMaxHeaderBytes = 1 << 26;
constexpr int64_t kMaxFileBytes = kMaxBufferBytes + (1 << 28);

uint32_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Each record's keys, once for both the writer and the reader. A section is an array that follows the header,
// which holds its length.
// clang-format off
void keys(auto& io, TensorSpec& t) { io("name", t.name)("type", t.type)("shape", t.shape); }
void keys(auto& io, HostOp& h) { io("name", h.name)("op", h.op)("reason", h.reason); }
void keys(auto& io, OutputQuality& q) { io("name", q.name)("sqnr_db", q.sqnr_db); }
void keys(auto& io, RangeCheck& r) {
  io("tensor", r.tensor)("layer", r.layer)("step", r.step)("seen_min", r.seen_min)("seen_max", r.seen_max)
    ("keeps_peaks", r.keeps_peaks);
}
void keys(auto& io, ImageOptions& i) {
  io("fit", i.fit)("shorter_side", i.shorter_side)("scale", i.scale)("mean", i.mean)("deviation", i.deviation);
  io.unless_false("bgr", i.bgr);
}
void keys(auto& io, HostSegment& s) { io.section("subgraph_bytes", s.subgraph); }
void keys(auto& io, AcceleratorSegment& s) {
  io("inputs", s.inputs)("outputs", s.outputs).section("code_words", s.code).section("instructions", s.layer_of);
}
void keys(auto& io, Binding& b) {
  io("value", b.value)("stored_type", b.stored_type)("scale", b.scale)("zero_point", b.zero_point)
    ("offset", b.offset)("extents", b.extents)("strides", b.strides);
}
void keys(auto& io, StateSpec& s) {
  io("value", s.value)("next", s.next).section("initial_bytes", s.initial)("current", s.current)("previous", s.previous);
}
void keys(auto& io, Setting& s) { io("input", s.input)("value", s.value); }
void keys(auto& io, LayerStats& l) {
  io("name", l.name)("op", l.op)("cycles", l.cycles)("macs", l.macs)("dram_bytes", l.dram_bytes)
    ("chip_bytes", l.chip_bytes)("tile", l.tile)("bound", l.bound);
}
void keys(auto& io, CompilerStats& s) {
  io("constsUsedSize", s.constsUsedSize)("varsUsedSize", s.varsUsedSize)("layersNumber", s.layersNumber)
    ("programSizeBytes", s.programSizeBytes)("constsScalarSize", s.constsScalarSize)
    ("constsUtilization", s.constsUtilization)("cycles", s.cycles)("energy", s.energy)("macs", s.macs)
    ("macEfficiency", s.macEfficiency);
}
void keys(auto& io, Program& p) {
  io("architecture", p.architecture)("inputs", p.inputs)("outputs", p.outputs)("variables_bytes", p.variables_bytes)
    .section("constants_bytes", p.constants)("segments", p.segments)("stats", p.stats)("layers", p.layers)
    ("host_ops", p.host_ops);
  if (io.version < 2) return;
  io("quality", p.quality)("range_checks", p.range_checks)("preprocessing", p.preprocessing)
    ("assumes_ranges", p.assumes_ranges)("batch_inputs", p.batch_inputs)("whole_inputs", p.whole_inputs);
  io.unless_empty("states", p.states).unless_empty("settings", p.settings).unless_empty("dense_outputs", p.dense_outputs);
}
// clang-format on

class Writer {
 public:
  static constexpr uint32_t version = kFormatVersion;

  explicit Writer(std::string& sections) : sections_(sections) {}

  template <typename T>
  Writer& operator()(const char* key, T& value) {
    object_[key] = write(value);
    return *this;
  }

  template <typename T>
  Writer& unless_empty(const char* key, std::vector<T>& values) {
    return values.empty() ? *this : (*this)(key, values);
  }

  Writer& unless_false(const char* key, bool& flag) { return flag ? (*this)(key, flag) : *this; }

  template <typename Array>
  Writer& section(const char* key, const Array& array) {
    object_[key] = array.size();
    sections_ += bytes_of(std::span<const typename Array::value_type>(array));
    return *this;
  }

  template <typename T>
  Json write(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value;
    } else {
      Writer record(sections_);
      keys(record, value);
      return std::move(record.object_);
    }
  }

 private:
  template <typename T>
  Json write(std::vector<T>& values) {
    Json array = Json::array();
    for (T& value : values) array.push_back(write(value));
    return array;
  }

  template <typename T>
  Json write(std::optional<T>& value) {
    return value ? write(*value) : Json();
  }

  Json write(Segment& segment) {
    if (auto* host = std::get_if<HostSegment>(&segment)) return {{"host", write(*host)}};
    return {{"accelerator", write(std::get<AcceleratorSegment>(segment))}};
  }
  static Json write(Architecture& architecture) { return parse_json(to_json(architecture)); }
  static Json write(DType& type) { return name_of(type); }
  static Json write(ImageFit& fit) { return fit == ImageFit::Crop ? "crop" : "stretch"; }

  /// A name that is not UTF-8, as JSON must be, is kept as a list of its bytes.
  static Json write(std::string& text) {
    Json string = text;
    try {
      string.dump();
      return string;
    } catch (const Json::type_error&) {
      return std::vector<uint8_t>(text.begin(), text.end());
    }
  }

  Json object_ = Json::object();
  std::string& sections_;
};

class Reader {
 public:
  uint32_t version;

  Reader(const Json& object, ByteReader& sections, uint32_t version)
      : version(version), object_(object), sections_(sections) {}

  template <typename T>
  Reader& operator()(const char* key, T& value) {
    require(object_.contains(key), "its header lacks a '{}'", key);
    key_ = key;
    read(object_[key], value);
    return *this;
  }

  template <typename T>
  Reader& unless_empty(const char* key, std::vector<T>& values) {
    return object_.contains(key) ? (*this)(key, values) : *this;
  }

  Reader& unless_false(const char* key, bool& flag) {
    return object_.contains(key) ? (*this)(key, flag) : *this;
  }

  template <typename T>
  Reader& section(const char* key, std::vector<T>& array) {
    array = sections_.numbers<T>(length(key));
    return *this;
  }
  Reader& section(const char* key, std::string& bytes) {
    bytes = sections_.take(length(key));
    return *this;
  }

 private:
  void expect(bool is_right) const { require(is_right, "its header has a wrong value for '{}'", key_); }

  uint64_t length(const char* key) {
    int64_t count = 0;
    (*this)(key, count);
    return count;
  }

  template <typename T>
  void read(const Json& json, T& value) {
    if constexpr (std::is_integral_v<T>) {
      expect(whole_number(json) && std::in_range<T>(json.get<int64_t>()));
      value = static_cast<T>(json.get<int64_t>());
    } else if constexpr (std::is_floating_point_v<T>) {
      expect(json.is_number() && std::abs(json.get<double>()) <= std::numeric_limits<T>::max());
      value = static_cast<T>(json.get<double>());
    } else {
      Reader record(json, sections_, version);
      keys(record, value);
    }
  }

  template <typename T>
  void read(const Json& json, std::vector<T>& values) {
    expect(json.is_array());
    for (const Json& item : json) read(item, values.emplace_back());
  }

  template <typename T>
  void read(const Json& json, std::optional<T>& value) {
    if (!json.is_null()) read(json, value.emplace());
  }

  void read(const Json& json, bool& flag) {
    expect(json.is_boolean());
    flag = json.get<bool>();
  }

  void read(const Json& json, ImageFit& fit) {
    expect(json == "crop" || json == "stretch");
    fit = json == "crop" ? ImageFit::Crop : ImageFit::Stretch;
  }

  void read(const Json& json, Segment& segment) {
    Reader choice(json, sections_, version);
    if (json.contains("host")) {
      choice("host", segment.emplace<HostSegment>());
    } else {
      choice("accelerator", segment.emplace<AcceleratorSegment>());
    }
  }

  static void read(const Json& json, Architecture& architecture) {
    architecture = parse_architecture(json.dump(), "its architecture");
  }

  void read(const Json& json, DType& type) {
    expect(json.is_string());
    type = dtype_named(json.get<std::string>());
  }

  void read(const Json& json, std::string& text) {
    std::vector<uint8_t> bytes;
    if (!json.is_string()) read(json, bytes);
    text = json.is_string() ? json.get<std::string>() : std::string(bytes.begin(), bytes.end());
  }

  const Json& object_;
  ByteReader& sections_;
  const char* key_ = "";
};

void validate_code(const AcceleratorSegment& segment, int64_t layers) {
  const size_t instructions = isa::decode(segment.code).size();
  require(segment.layer_of.empty() || segment.layer_of.size() == instructions,
          "it gives the layers of {} instructions, but has {}", segment.layer_of.size(), instructions);
  for (const int32_t layer : segment.layer_of) {
    require(layer >= 0 && layer < layers, "an instruction belongs to layer {} of {}", layer, layers);
  }
}

Program read_contents(std::string_view bytes, uint32_t version, uint32_t expected_checksum) {
  require(checksum(bytes) == expected_checksum, "its checksum does not match");
  ByteReader reader(bytes.substr(sizeof(uint64_t)));
  const auto header_bytes = reader.number<uint64_t>();
  require(header_bytes <= kMaxHeaderBytes, "its header has {} bytes, and the limit is {}", header_bytes,
          kMaxHeaderBytes);
  const Json header = parse_json(reader.take(header_bytes));
  Program program;
  Reader root(header, reader, version);
  keys(root, program);
  require(reader.rest().empty(), "{} bytes belong to no section", reader.rest().size());
  validate(program);
  for (const Segment& segment : program.segments) {
    if (const auto* code = std::get_if<AcceleratorSegment>(&segment))
      validate_code(*code, std::ssize(program.layers));
  }
  if (version == 1) migrate_from_version_1(program);
  return program;
}

}  // namespace

std::string serialize(const Program& program) {
  std::string sections;
  // The writer changes nothing; it only shares `keys` with the reader.
  const std::string header = Writer(sections).write(const_cast<Program&>(program)).dump();
  const uint64_t size = kPreambleBytes + header.size() + sections.size();
  require(header.size() <= kMaxHeaderBytes && size <= kMaxFileBytes,
          "the program is too large for a file: its header has {} bytes and the whole {}; the limits are {} "
          "and {}",
          header.size(), size, kMaxHeaderBytes, kMaxFileBytes);
  std::string bytes(kUncheckedBytes, '\0');
  bytes.reserve(size);
  append_number(bytes, size);
  append_number<uint64_t>(bytes, header.size());
  bytes += header;
  bytes += sections;

  std::string front(kMagic);
  append_number(front, kFormatVersion);
  append_number(front, checksum(std::string_view(bytes).substr(kUncheckedBytes)));
  bytes.replace(0, kUncheckedBytes, front);
  return bytes;
}

Program parse_program(std::string_view bytes, const std::string& source) {
  require(!bytes.empty() && kMagic.starts_with(bytes.substr(0, kMagic.size())),
          "{}: is not a Systile program; make one with 'systile compile'", source);
  require(bytes.size() >= kPreambleBytes, "{}: is truncated: it has only {} bytes; copy or compile it again",
          source, bytes.size());
  ByteReader preamble(bytes.substr(kMagic.size()));
  const auto version = preamble.number<uint32_t>();
  require(version >= 1 && version <= kFormatVersion,
          "{}: has format version {}, but this Systile reads 1 to {}; compile the model again", source,
          version, kFormatVersion);
  const auto expected_checksum = preamble.number<uint32_t>();
  const auto size = preamble.number<uint64_t>();
  require(bytes.size() >= size, "{}: is truncated: it has {} of {} bytes; copy or compile it again", source,
          bytes.size(), size);
  try {
    require(bytes.size() == size, "{} bytes follow its end", bytes.size() - size);
    return read_contents(bytes.substr(kUncheckedBytes), version, expected_checksum);
  } catch (const Error& error) {
    fail("{}: is damaged: {}; copy or compile it again", source, error.what());
  }
}

void save_program(const Program& program, const std::filesystem::path& path) {
  write_file_atomically(path, serialize(program));
}

Program load_program(const std::filesystem::path& path) {
  return parse_program(read_file(path, kMaxFileBytes), path.string());
}

}  // namespace systile
