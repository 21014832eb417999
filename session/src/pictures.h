#pragma once

// Decides how pictures become an input. The ImageOptions that come out give the input's own numbers: for an
// integer input, its integers.

#include <systile/base/quantization.h>
#include <systile/isa/program.h>
#include <systile/session/data.h>

namespace systile::session {

/// Throws Error if the options contradict each other or are out of range.
void check(const Preprocessing& given);
/// Throws Error, saying that options were given for pictures and there are none.
void require_pictures(const Preprocessing& given, bool has_pictures);

bool takes_pictures(const TensorSpec& input);

/// For a model's input: `given`, and for the rest what its quantisation tells. None if the quantisation suits
/// no usual scaling and `given` has none either. Throws Error if `given` plainly does not suit the
/// quantisation.
std::optional<ImageOptions> options_for_model(const Preprocessing& given, const TensorSpec& input,
                                              const std::optional<Quantization>& quantization);
/// For an input that takes frames: the pixels, in their order.
ImageOptions options_for_frames(const Preprocessing& given);
/// The error for pictures where there are no such options.
[[noreturn]] void refuse_pictures(const TensorSpec& input, const std::optional<Quantization>& quantization);

/// For a program's input: `given`, and for the rest what the program stores.
ImageOptions options_for_program(const Preprocessing& given, const TensorSpec& input, const Program& program);

/// Throws Error if the program gives pictures the default scaling, and its ranges show that the input
/// takes other numbers.
void require_default_suits(const Program& program, const TensorSpec& input);

/// With a batch of 1.
Tensor read_picture(const std::filesystem::path& file, const TensorSpec& input, const ImageOptions& options);

}  // namespace systile::session
