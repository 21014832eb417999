#include "model/examples.h"

#include <fcntl.h>
#include <systile/session/model.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace systile::provider {
namespace {

/// It suits the strides of most networks for pictures, and the tables of most for text.
constexpr int64_t kAssumedExtent = 224;

bool is_settled(const std::optional<Shape>& shape) {
  return shape && std::ranges::count(*shape, Declaration::kOpen) == 0;
}

/// A file with no name, so that many samples take no more memory than one.
class Spool {
 public:
  Spool() {
    std::string path = std::filesystem::temp_directory_path() / "systile-XXXXXX";
    file_ = ::mkostemp(path.data(), O_CLOEXEC);
    require(file_ >= 0, "cannot make {}: {}; set TMPDIR", path, std::strerror(errno));
    ::unlink(path.c_str());
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() { ::close(file_); }

  /// Gives where it starts.
  int64_t append(std::span<const std::byte> bytes) {
    require(::pwrite(file_, bytes.data(), bytes.size(), end_) == std::ssize(bytes),
            "there is no room for the calibration samples in the temporary folder; set TMPDIR");
    return std::exchange(end_, end_ + std::ssize(bytes));
  }

  void read(int64_t start, std::span<std::byte> bytes) const {
    require(::pread(file_, bytes.data(), bytes.size(), start) == std::ssize(bytes),
            "cannot read the calibration samples back from their temporary file");
  }

 private:
  int file_;
  int64_t end_ = 0;
};

LazyArray spooled(const Tensor& tensor, const std::shared_ptr<Spool>& spool) {
  const auto read = [spool, type = tensor.type(), start = spool->append(tensor.bytes())](int64_t first,
                                                                                         int64_t count) {
    Tensor part(type, {count});
    spool->read(start + first * size_of(type), part.mutable_bytes());
    return part;
  };
  return {tensor.type(), tensor.shape(), read};
}

}  // namespace

Evaluator::Evaluator(const Outline& outline, Names wanted, const Names& given) {
  std::erase_if(wanted, [&](const std::string& name) { return std::ranges::count(given, name) > 0; });
  if (!wanted.empty()) session_.emplace(excerpt(outline, outline.behind(wanted, given), wanted));
}

void Evaluator::run(Values& values) {
  if (session_) session_->run(values);
}

Examples::Examples(const Outline& outline, const SessionOptions& options) : outline_(outline) {
  std::vector<Declaration> inputs;
  for (const std::string& name : outline.inputs) {
    const Ort::ConstValueInfo value = outline.values.at(name).ort;
    if (const std::optional<DType> type = type_of(value)) inputs.push_back({name, *type, shape_of(value)});
  }
  if (inputs.empty()) return;
  Model model(ModelBytes{model_of_inputs(inputs), outline.name},
              {.shapes = options.shapes, .preprocessing = options.preprocessing, .notice = options.notice});
  if (!options.calibration.empty()) {
    samples_ = model.samples(options.calibration);
    // A damaged file is the user's to put right, and no reason to leave a part out.
    for (int64_t number = 0; number < count(); ++number) samples_->read(number);
    return;
  }
  for (const Declaration& input : model.inputs()) {
    Shape& shape = shapes_[input.name] = input.shape.value_or(Shape());
    if (!shape.empty() && shape.front() == Declaration::kOpen) shape.front() = 1;
    if (!input.shape || !is_settled(shape)) unsized_ = input.name;
    std::ranges::replace(shape, Declaration::kOpen, kAssumedExtent);
  }
}

Values Examples::sample(int64_t number) const {
  const Sample tensors = samples_.value().read(number);
  Values values;
  for (size_t index = 0; index < tensors.size(); ++index)
    values[samples_->inputs()[index].name] = tensors[index];
  return values;
}

Shapes Examples::shapes_of(const Names& names) const {
  Shapes shapes;
  Names open;
  for (const std::string& name : names) {
    const std::optional<Shape> shape = shape_of(outline_.values.at(name).ort);
    if (is_settled(shape)) {
      shapes[name] = *shape;
    } else {
      open.push_back(name);
    }
  }
  if (open.empty()) return shapes;
  Values values = samples_ ? sample(0) : Values();
  for (const auto& [name, shape] : shapes_)
    values[name] = Tensor(*type_of(outline_.values.at(name).ort), shape);
  Evaluator(outline_, open, outline_.inputs).run(values);
  for (const std::string& name : open) shapes[name] = values.at(name).shape();
  return shapes;
}

Feed Examples::calibration_of(const Names& names) const {
  Evaluator evaluator(outline_, names, outline_.inputs);
  const auto spool = std::make_shared<Spool>();
  Feed feed;
  for (int64_t number = 0; number < count(); ++number) {
    Values values = sample(number);
    evaluator.run(values);
    for (const std::string& name : names) feed.push_back({spooled(values.at(name), spool), name});
  }
  return feed;
}

}  // namespace systile::provider
