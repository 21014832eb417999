// A core on a board, as a card.

#include "xrt_card.h"

#include <systile/isa/registers.h>

#include <thread>
#include <utility>

namespace systile::driver {
namespace {

using namespace std::chrono_literals;

/// A short run is polled without rest, because a sleep would add to its latency.
constexpr int64_t kSpinningCycles = 200'000;
constexpr auto kRest = 50us;
/// While the counter stands still, as it does in an abort, a pause counts as if the clock were 1 MHz.
constexpr auto kUncountedPause = 1000us;

/// Turns whatever XRT throws into an Error.
template <typename Action>
auto attempt(const std::string& device, std::string_view what, const Action& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    fail("{}: {} (XRT says: {})", device, what, error.what());
  }
}

class XrtBuffer : public Buffer {
 public:
  XrtBuffer(std::unique_ptr<xrt_api::Memory> memory, int64_t size, std::string device)
      : memory_(std::move(memory)),
        bytes_(memory_->host_copy(), size),
        address_(memory_->address()),
        device_(std::move(device)) {
    std::fill(bytes_.begin(), bytes_.end(), std::byte{0});
  }

  std::span<std::byte> bytes() override { return bytes_; }
  void sync_to_device(Interval bytes) override { sync(true, bytes); }
  void sync_from_device(Interval bytes) override { sync(false, bytes); }
  uint64_t address() const override { return address_; }

 private:
  void sync(bool to_device, Interval bytes) {
    if (bytes.empty()) return;
    ensure(bytes.begin >= 0 && bytes.end <= size(), "a sync reaches outside its buffer");
    attempt(device_, "cannot copy a buffer", [&] { memory_->sync(to_device, bytes.begin, bytes.size()); });
  }

  std::unique_ptr<xrt_api::Memory> memory_;
  std::span<std::byte> bytes_;
  uint64_t address_;
  std::string device_;
};

class XrtCard : public Card {
 public:
  XrtCard(std::shared_ptr<xrt_api::Board> board, const Xclbin& xclbin, std::string name)
      : board_(std::move(board)), name_(std::move(name)), bank_(xclbin.bank), on_zynq_(xclbin.architecture) {
    attempt(name_,
            "cannot load the xclbin; it must be built for this board, which no other process may be using",
            [&] { board_->load(xclbin.bytes); });
    attempt(name_, "cannot open the core; another process may be using it",
            [&] { board_->open_core(xclbin.core); });
  }

  uint32_t read(uint32_t offset) override {
    return attempt(name_, "cannot read a register", [&] { return board_->read(offset); });
  }

  void write(uint32_t offset, uint32_t value) override {
    attempt(name_, "cannot write a register", [&] { board_->write(offset, value); });
    counter_.reset();
  }

  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    const std::string failure =
        fmt::format("cannot allocate {} bytes in memory bank {}{}", bytes, bank_,
                    on_zynq_ ? "; give Linux more contiguous memory with its cma= boot option" : "");
    // XRT gives the size to aligned_alloc, which wants whole pages.
    const int64_t pages_bytes = round_up(bytes, isa::kBufferAlignment);
    // A Zynq's buffers are uncached unless asked, which would slow the host's conversions.
    return attempt(name_, failure, [&]() -> std::unique_ptr<Buffer> {
      return std::make_unique<XrtBuffer>(board_->allocate(pages_bytes, bank_, on_zynq_), bytes, name_);
    });
  }

  /// Time is the core's own counter, so a deadline means the same at any clock.
  int64_t pause(int64_t /*cycles*/) override {
    if (counter_ > kSpinningCycles) std::this_thread::sleep_for(kRest);
    const int64_t now = read(static_cast<uint32_t>(isa::Register::Cycles));
    const std::optional<int64_t> before = std::exchange(counter_, now);
    if (!before) return 0;
    // The low word starts again from zero when a run begins, and when it wraps.
    if (now != *before) return now > *before ? now - *before : now;
    std::this_thread::sleep_for(kUncountedPause);
    return kUncountedPause.count();
  }

  void reset() override {
    throw CannotReset(fmt::format("{} does not answer an abort: {}, and then run 'systile flash' again",
                                  name_, on_zynq_ ? "reboot it" : "reset it with xrt-smi or xbutil"));
  }

 private:
  std::shared_ptr<xrt_api::Board> board_;
  std::string name_;
  int32_t bank_;
  bool on_zynq_;
  /// The cycle counter at the last pause since a write.
  std::optional<int64_t> counter_;
};

}  // namespace

std::shared_ptr<Card> open_xrt_card(std::shared_ptr<xrt_api::Board> board, const Xclbin& xclbin,
                                    const std::string& name) {
  return std::make_shared<XrtCard>(std::move(board), xclbin, name);
}

}  // namespace systile::driver
