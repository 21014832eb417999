#pragma once

#include <systile/isa/error.h>

#include <string>

namespace systile {

/// Success, or the reason why something cannot be done.
class [[nodiscard]] Status {
 public:
  Status() = default;

  template <typename... Args>
  static Status failure(fmt::format_string<Args...> format, Args&&... args) {
    Status status;
    status.reason_ = fmt::format(format, std::forward<Args>(args)...);
    return status;
  }

  explicit operator bool() const { return reason_.empty(); }
  const std::string& reason() const { return reason_; }
  void throw_if_failed() const { require(reason_.empty(), "{}", reason_); }

 private:
  std::string reason_;
};

}  // namespace systile
