// fuzz --target=NAME [--seeds=FOLDER] [--seconds=N] [libFuzzer's arguments]. It first writes the target's
// seeds in the folder. Its times are the processor's, which libFuzzer's own limits are not.

#include <sys/time.h>
#include <systile/isa/error.h>
#include <systile/isa/file.h>

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "fuzz/targets.h"

namespace {

using namespace systile;

/// The slowest constants that a model may fold take a second in an ordinary build, and most of this in ours.
constexpr itimerval kHang{.it_interval = {}, .it_value = {.tv_sec = 60, .tv_usec = 0}};

const fuzz::Target* chosen = nullptr;
double seconds_wanted = 0;

/// libFuzzer leaves alone the arguments that begin with two hyphens.
std::string_view option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::span<char*> arguments(*argv, *argc);
  for (const fuzz::Target& target : fuzz::targets()) {
    if (target.name == option(arguments, "--target=")) chosen = &target;
  }
  if (chosen == nullptr) {
    for (const fuzz::Target& target : fuzz::targets()) fmt::print(stderr, "--target={}\n", target.name);
    std::exit(2);
  }
  seconds_wanted = std::strtod(std::string(option(arguments, "--seconds=")).c_str(), nullptr);
  std::signal(SIGVTALRM, [](int) { std::abort(); });
  const std::filesystem::path folder = option(arguments, "--seeds=");
  if (folder.empty()) return 0;
  int number = 0;
  for (const std::string& seed : chosen->seeds())
    write_file_atomically(folder / fmt::format("seed-{}", ++number), seed);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::clock_t begun = std::clock();
  setitimer(ITIMER_VIRTUAL, &kHang, nullptr);
  chosen->accepts({reinterpret_cast<const char*>(data), size});
  // On this signal libFuzzer prints its figures and ends with success.
  if (seconds_wanted > 0 && std::clock() - begun > seconds_wanted * CLOCKS_PER_SEC) std::raise(SIGUSR1);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  fuzz::Random random(seed);
  if (chosen->mutate == nullptr || random() % 2 == 0) return LLVMFuzzerMutate(data, size, max_size);
  std::string bytes(reinterpret_cast<const char*>(data), size);
  chosen->mutate(bytes, random);
  return bytes.copy(reinterpret_cast<char*>(data), max_size);
}
}
