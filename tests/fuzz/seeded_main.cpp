// fuzz_seeded TARGET RUNS [SEED]: runs a target on mutations of its seeds. It needs no instrumented build,
// and the same arguments give the same inputs. A finding is left in crash-TARGET.

#include <fcntl.h>
#include <systile/isa/error.h>
#include <unistd.h>

#include <csignal>

#include "fuzz/mutations.h"

namespace {

using namespace systile;

std::string input;
std::string crash_file;

void save_input(int signal) {
  const int file = open(crash_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (write(file, input.data(), input.size()) < 0) unlink(crash_file.c_str());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void run(const fuzz::Target& target, int64_t runs, fuzz::Random random) {
  std::vector<std::string> corpus = target.seeds();
  ensure(!corpus.empty(), "the target has no seeds");
  for (const std::string& seed : corpus) ensure(target.accepts(input = seed), "a seed was refused");
  const size_t seeds = corpus.size();
  // Accepted inputs take turns in the second half, so that changes add up.
  corpus.reserve(2 * seeds);
  for (size_t index = 0; index < seeds; ++index) corpus.push_back(corpus[index]);
  int64_t accepted = 0;
  for (int64_t done = 0; done < runs; ++done) {
    const size_t parent = random() % corpus.size();
    input = corpus[parent];
    do {
      (target.mutate != nullptr && random() % 4 != 0 ? target.mutate : fuzz::mutate_bytes)(input, random);
    } while (random() % 3 == 0);
    if (!target.accepts(input)) continue;
    ++accepted;
    corpus[seeds + parent % seeds] = input;
  }
  fmt::print("{}: {} seeds, {} runs, {} accepted\n", target.name, seeds, runs, accepted);
  ensure(accepted > 0 && accepted < runs, "the mutations should be accepted sometimes, and not always");
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a finding, and ends in save_input.
int main(int argc, char** argv) {
  for (const fuzz::Target& target : fuzz::targets()) {
    if (argc < 3 || target.name != argv[1]) continue;
    crash_file = fmt::format("crash-{}", target.name);
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGXCPU})
      std::signal(signal, save_input);
    run(target, std::stoll(argv[2]), fuzz::Random(argc > 3 ? std::stoul(argv[3]) : 1));
    return 0;
  }
  fmt::print(stderr, "usage: fuzz_seeded TARGET RUNS [SEED]\n");
  return 2;
}
