// Multiplies two matrices on the simulated array, tiled by a descriptor, and checks the sums.

#include <systile/driver/runner.h>
#include <systile/kernels/matmul_kernel.h>

#include <iostream>

using namespace systile;

constexpr int64_t kRows = 48;
constexpr int64_t kDepth = 100;
constexpr int64_t kColumns = 40;

Tensor counting(const Shape& shape, int step) {
  Tensor tensor(DType::Int8, shape);
  int next = 0;
  for (int8_t& value : tensor.mutable_values<int8_t>()) value = static_cast<int8_t>(next += step);
  return tensor;
}

int main() try {
  const Tensor a = counting({kRows, kDepth}, 7);
  const Tensor b = counting({kDepth, kColumns}, 11);

  Queue queue(load_architecture("pynq-z2"));
  const QueueTensor& lhs = queue.input("a", {a.type(), a.shape()});
  const QueueTensor& rhs = queue.constant(b);
  QueueTensor& sums = queue.tensor();  // configure describes it: int32, 48 x 40

  MatMulKernel kernel;
  kernel.configure(lhs, rhs, nullptr, sums, {.m0 = 24, .n0 = 3, .k0 = 7, .export_rhs_to_chip = true});
  kernel.run(kernel.window(), queue);
  queue.output("sums", sums);

  const Program program = queue.finish();
  const auto device = open_device("rtl", program.architecture);
  const RunResult result = Runner(program, *device).run(std::vector{a});

  int64_t wrong = 0;
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kColumns; ++j) {
      int32_t sum = 0;
      for (int64_t p = 0; p < kDepth; ++p)
        sum += a.values<int8_t>()[i * kDepth + p] * b.values<int8_t>()[p * kColumns + j];
      if (result.outputs[0].values<int32_t>()[i * kColumns + j] != sum) ++wrong;
    }
  }
  std::cout << kernel.descriptor() << ": " << *result.report.cycles << " cycles, " << wrong
            << " wrong sums\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
