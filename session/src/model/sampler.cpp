#include <systile/session/generator.h>

#include <algorithm>
#include <cmath>

namespace systile {

Sampler::Sampler(const SamplingOptions& options) : options_(options), random_(options.seed) {
  require(options.temperature >= 0 && std::isfinite(options.temperature),
          "the temperature must be 0 or more, not {}", options.temperature);
  require(options.top_p > 0 && options.top_p <= 1, "top-p must be above 0 and at most 1, not {}",
          options.top_p);
}

int64_t Sampler::pick(std::span<const float> logits) {
  require(!logits.empty(), "there are no logits to pick from");
  const auto likeliest = std::ranges::max_element(logits);
  if (options_.temperature == 0) return likeliest - logits.begin();

  std::vector<std::pair<double, int64_t>> weights;
  double total = 0;
  for (const float logit : logits)
    total +=
        weights.emplace_back(std::exp((logit - *likeliest) / options_.temperature), weights.size()).first;
  if (options_.top_p < 1) {
    std::ranges::sort(weights, std::greater());
    const double wanted = options_.top_p * total;
    size_t kept = 0;
    for (total = 0; kept < weights.size() && total < wanted; ++kept) total += weights[kept].first;
    weights.resize(kept);
  }
  // The library's distributions differ from one library to the next.
  double left = std::ldexp(static_cast<double>(random_() >> 11), -53) * total;
  for (const auto& [weight, token] : weights) {
    left -= weight;
    if (left < 0) return token;
  }
  return likeliest - logits.begin();
}

}  // namespace systile
