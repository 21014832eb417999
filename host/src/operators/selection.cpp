// Operators that pick what the data says. For all but TFLite's, even the length of the result depends on it,
// so their plans do the work.

#include <systile/base/parallel.h>

#include <cmath>
#include <optional>

#include "layout.h"
#include "rows.h"
#include "suppression.h"

namespace systile::host {
namespace {

const Tensor& contents(const Call& call, size_t index) {
  const Tensor* known = call.input(index).constant;
  require(
      known != nullptr,
      "the length of its result depends on the data, which is not supported inside a branch or a loop; end "
      "the model earlier with --stop-at");
  return *known;
}

Plan known_result(const Tensor& result) {
  return produce(result.type(), result.shape(), [result](Inputs /*inputs*/) { return result; });
}

Plan non_zero(const Call& call) {
  const Tensor flags = contents(call, 0).cast(DType::Bool);
  Integers places;
  for (int64_t place = 0; const uint8_t flag : flags.values<uint8_t>()) {
    if (flag != 0) places.push_back(place);
    ++place;
  }
  Tensor indices(DType::Int64, {call.rank(), std::ssize(places)});
  int64_t* next = indices.mutable_values<int64_t>().data();
  for (int64_t axis = 0; axis < call.rank(); ++axis) {
    const Lanes lanes = lanes_along(call.shape(), axis);
    for (const int64_t place : places) *next++ = place / lanes.inner % lanes.length;
  }
  return known_result(indices);
}

template <typename T>
std::optional<T> optional_number(const Call& call, size_t index, DType type, std::string_view role) {
  if (!call.has(index)) return std::nullopt;
  call.expect_type(index, {type});
  require(element_count(call.shape(index)) == 1, "its input '{}' must be one number", role);
  return contents(call, index).values<T>()[0];
}

Plan non_max_suppression(const Call& call) {
  call.expect_type(0, {DType::Float32});
  call.expect_type(1, {DType::Float32});
  require(call.rank(1) == 3, "its scores have shape {}, but must be batches x classes x boxes",
          to_string(call.shape(1)));
  const int64_t classes = call.shape(1)[1];
  const int64_t count = call.shape(1)[2];
  call.expect_shape(0, "boxes", {call.shape(1)[0], count, 4});
  const bool is_centred = call.flag("center_point_box");
  const int64_t most =
      optional_number<int64_t>(call, 2, DType::Int64, "max_output_boxes_per_class").value_or(0);
  const float overlap = optional_number<float>(call, 3, DType::Float32, "iou_threshold").value_or(0);
  require(overlap >= 0 && overlap <= 1, "iou_threshold must be from 0 to 1, not {}", overlap);
  const std::optional<float> threshold = optional_number<float>(call, 4, DType::Float32, "score_threshold");
  const float least = threshold ? std::nextafter(*threshold, HUGE_VALF) : -HUGE_VALF;

  const std::span<const float> boxes = contents(call, 0).values<float>();
  const std::span<const float> scores = contents(call, 1).values<float>();
  std::vector<std::vector<Candidate>> kept(count > 0 ? call.shape(1)[0] * classes : 0);
  parallel_stretches(std::ssize(kept), count, [&](int64_t row, int64_t end) {
    const auto box_of = [&](int64_t index) {
      const float* b = &boxes[4 * (row / classes * count + index)];
      if (is_centred) return Box{b[1] - b[3] / 2, b[0] - b[2] / 2, b[1] + b[3] / 2, b[0] + b[2] / 2};
      return Box{std::min(b[0], b[2]), std::min(b[1], b[3]), std::max(b[0], b[2]), std::max(b[1], b[3])};
    };
    for (; row < end; ++row)
      kept[row] = suppress(candidates_from(scores.subspan(row * count, count), least), box_of, overlap, most);
  });
  Integers triples;
  for (int64_t row = 0; row < std::ssize(kept); ++row) {
    for (const Candidate& one : kept[row])
      triples.insert(triples.end(), {row / classes, row % classes, one.index});
  }
  return known_result(Tensor::of(DType::Int64, {std::ssize(triples) / 3, 3}, triples));
}

/// TFLite's: it decodes an SSD's boxes from their anchors, and suppresses them.
class PostProcess {
 public:
  explicit PostProcess(const Call& call)
      : most_(call.node.integer("max_detections", 0)),
        classes_each_(call.node.integer("max_classes_per_detection", 0)),
        most_of_a_class_(call.node.integer("detections_per_class", 100)),
        classes_(call.node.integer("num_classes", 0)),
        is_by_class_(call.flag("use_regular_nms")),
        least_(call.node.real("nms_score_threshold", 0)),
        overlap_(call.node.real("nms_iou_threshold", 0)),
        scales_{call.node.real("y_scale", 0), call.node.real("x_scale", 0), call.node.real("h_scale", 0),
                call.node.real("w_scale", 0)} {
    for (const size_t input : {0, 1, 2}) call.expect_type(input, {DType::Float32});
    const Shape& boxes = call.shape(0);
    require(boxes.size() == 3 && boxes[0] == 1 && boxes[2] >= 4,
            "its boxes have shape {}, but must be 1 x anchors x 4 or more", to_string(boxes));
    call.expect_shape(2, "anchors", {boxes[1], 4});
    require(classes_ > 0 && classes_ < kMaxElements, "num_classes is {}", classes_);
    first_class_ = call.rank(1) == 3 && call.shape(1)[2] > classes_ ? 1 : 0;
    call.expect_shape(1, "scores", {1, boxes[1], first_class_ + classes_});
    require(most_ >= 0 && classes_each_ > 0 && (most_of_a_class_ > 0 || !is_by_class_),
            "its numbers of detections must be positive");
    require(overlap_ > 0 && overlap_ <= 1, "nms_iou_threshold must be above 0 and at most 1, not {}",
            overlap_);
    require(std::ranges::all_of(scales_, [](float scale) { return scale > 0; }),
            "its scales must be positive");
  }

  int64_t rows() const { return element_count({most_, classes_each_}); }

  /// Boxes, classes, scores and their count. Rows past the last detection are zeros.
  std::vector<Tensor> operator()(Inputs inputs) const {
    const auto box_of = [&](int64_t index) { return decode(*inputs[0], *inputs[2], index); };
    std::vector<Box> boxes(rows());
    std::vector<float> classes(rows());
    std::vector<float> scores(rows());
    const auto put = [&](int64_t row, int64_t anchor, const Candidate& label) {
      boxes[row] = box_of(anchor);
      classes[row] = static_cast<float>(label.index);
      scores[row] = label.score;
    };
    const int64_t count =
        is_by_class_ ? by_class(*inputs[1], box_of, put) : by_anchor(*inputs[1], box_of, put);
    return {Tensor::of(DType::Float32, {rows(), 4}, boxes), Tensor::of(DType::Float32, {rows()}, classes),
            Tensor::of(DType::Float32, {rows()}, scores), Tensor::of<int64_t>(DType::Int64, {}, {count})};
  }

 private:
  using BoxOf = std::function<Box(int64_t anchor)>;
  using Put = std::function<void(int64_t row, int64_t anchor, const Candidate& label)>;

  /// Codes and anchors are both y, x, height and width.
  Box decode(const Tensor& codes, const Tensor& anchors, int64_t index) const {
    const float* code = &codes.values<float>()[index * codes.shape()[2]];
    const float* anchor = &anchors.values<float>()[index * 4];
    const auto centre = [&](int i) {
      return static_cast<float>(double{code[i]} / scales_[i] * anchor[i + 2] + anchor[i]);
    };
    const auto half = [&](int i) {
      return static_cast<float>(std::exp(double{code[i]} / scales_[i]) * anchor[i] / 2);
    };
    return {centre(0) - half(2), centre(1) - half(3), centre(0) + half(2), centre(1) + half(3)};
  }

  /// Suppresses each class alone.
  int64_t by_class(const Tensor& scores, const BoxOf& box_of, const Put& put) const {
    const int64_t anchors = scores.shape()[1];
    const Tensor columns = transpose(scores, {0, 2, 1});
    // The anchor, and its class with the score.
    std::vector<std::pair<int64_t, Candidate>> found;
    for (int64_t label = 0; label < classes_; ++label) {
      const auto column = columns.values<float>().subspan((first_class_ + label) * anchors, anchors);
      for (const Candidate& one :
           suppress(candidates_from(column, least_), box_of, overlap_, most_of_a_class_))
        found.push_back({one.index, {one.score, label}});
    }
    std::ranges::stable_sort(found, comes_before, [](const auto& one) { return one.second; });
    const int64_t count = std::min(std::ssize(found), most_);
    for (int64_t row = 0; row < count; ++row) put(row, found[row].first, found[row].second);
    return count;
  }

  /// Suppresses all at once, by each anchor's best score.
  int64_t by_anchor(const Tensor& scores, const BoxOf& box_of, const Put& put) const {
    const auto row_of = [&](int64_t anchor) {
      return scores.values<float>().subspan(anchor * (first_class_ + classes_) + first_class_, classes_);
    };
    std::vector<float> best(scores.shape()[1]);
    for (int64_t anchor = 0; anchor < std::ssize(best); ++anchor) best[anchor] = largest_of(row_of(anchor));
    int64_t count = 0;
    for (const Candidate& one : suppress(candidates_from(best, least_), box_of, overlap_, most_)) {
      std::vector<Candidate> labels = candidates_from(row_of(one.index), -HUGE_VALF);
      std::ranges::sort(labels, comes_before);
      for (int64_t i = 0; i < std::min(classes_each_, std::ssize(labels)); ++i)
        put(count * classes_each_ + i, one.index, labels[i]);
      ++count;
    }
    return count;
  }

  int64_t most_;
  int64_t classes_each_;
  int64_t most_of_a_class_;
  int64_t classes_;
  /// 1 if the scores begin with the background's.
  int64_t first_class_ = 0;
  bool is_by_class_;
  float least_;
  float overlap_;
  std::array<float, 4> scales_;
};

Plan post_process(const Call& call) {
  const PostProcess work(call);
  const ValueInfo list{DType::Float32, {1, work.rows()}};
  return {{{DType::Float32, {1, work.rows(), 4}}, list, list, {DType::Float32, {1}}}, work};
}

}  // namespace

std::span<const Row> selection_operators() {
  static const Row rows[] = {
      {{"NonMaxSuppression", 2, 5, 1, {"center_point_box"}}, non_max_suppression},
      {{"NonZero", 1, 1, 1, {}}, non_zero},
      {{kDetectionPostProcess,
        3,
        3,
        4,
        {"detections_per_class", "h_scale", "max_classes_per_detection", "max_detections",
         "nms_iou_threshold", "nms_score_threshold", "num_classes", "use_regular_nms", "w_scale", "x_scale",
         "y_scale"}},
       post_process},
  };
  return rows;
}

}  // namespace systile::host
