#pragma once

// What the passes over a row share: its statistics, and the exponentials of a softmax.

#include "emit/parameters.h"

namespace systile::kernels {

/// Has the instruction keep `gain` over the sum that it gathers, or over that sum's root.
void keep_reciprocal(isa::Vector& vector, isa::Reduction of, isa::Statistic statistic, double gain);

/// One group's parameters, which all groups share.
class SharedParameters {
 public:
  SharedParameters(Machine& machine, const Epilogue& epilogue);

  /// Loads them if need be, and has the instruction read them.
  void give_to(isa::Vector& vector);

 private:
  ParameterFeed feed_;
};

/// Turns each row of totals into exp(step * (total - the row's largest)), and keeps a gain over their sum.
class Exponentials {
 public:
  struct Spec {
    /// What one in a total adds to the exponent, and the most that a total can be from 0.
    double step = 1;
    double reach = 1;
    /// If not 0, every total is a multiple of it.
    double grain = 0;
    int64_t row_length = 1;
    bool is_wide = true;
    /// The largest exponential, in whole steps of its elements.
    double peak = 127;
  };

  Exponentials(Machine& machine, const Spec& spec);

  /// What a total must lose to give 0 whatever the others are, and to leave a row of such totals all 0.
  double hiding_total() const;
  /// `totals` says how to compute them, and where the statistic rows are. A scale is then `gain` over the sum
  /// of its row, counted in steps.
  void emit(const isa::Vector& totals, const ImageView& output, double gain);

 private:
  Machine& machine_;
  Spec spec_;
  /// Levels for each total.
  double scale_;
  Epilogue epilogue_;
  SharedParameters parameters_;
  TableFeed table_;
};

}  // namespace systile::kernels
