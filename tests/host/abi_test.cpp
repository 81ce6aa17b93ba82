#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class VersionSkew : public Rig, public ::testing::WithParamInterface<std::pair<std::string, std::string>> {};

TEST_P(VersionSkew, RunsPartOfAModel) {
  const auto& [name, abi] = GetParam();
  install(name, name);
  add_puppet("cpu", {{"kind", "cpu"}});
  pin("0-3", name);
  Conversation talk(start(), toy);
  EXPECT_EQ(candidate(name).abi, abi);
  EXPECT_EQ(talk.answer(), expected_answer());
  EXPECT_THAT(talk.backends_used(), ElementsAre("cpu", name));
  EXPECT_THAT(warnings, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Abi, VersionSkew,
                         ::testing::Values(std::pair("oldest", "1.0"), std::pair("second", "1.1"),
                                           std::pair("newer", fmt::format("1.{}", NPL_ABI_MINOR + 7))));

}  // namespace
}  // namespace nopal::host
