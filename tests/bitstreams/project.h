#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/workspace.h"

namespace systile::test {

/// Runs systile where no real vendor tool can be found: its PATH is only the workspace's bin/.
class Project : public testing::Test {
 protected:
  Outcome systile(std::vector<std::string> words) const {
    words.insert(words.begin(), {"PATH=" + here_ / "bin", SYSTILE_PROGRAM});
    return here_.run(words);
  }

  nlohmann::json answer(std::vector<std::string> words) const {
    words.emplace_back("--json");
    const Outcome outcome = systile(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }

  Workspace here_;
};

}  // namespace systile::test
