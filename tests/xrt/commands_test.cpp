// The unmodified systile program, through the real XRT library, to the simulated board.

#include <gmock/gmock.h>
#include <systile/driver/xclbin.h>
#include <systile/host/tensor_io.h>

#include <nlohmann/json.hpp>

#include "support/architectures.h"
#include "support/board_files.h"
#include "support/doubling_program.h"
#include "support/vitis_xclbin.h"
#include "support/workspace.h"
#include "xrt/board_root.h"
#include "xrt/home.h"

namespace systile::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class OnABoard : public testing::Test {
 protected:
  void SetUp() override {
    if (kXrtHome.empty()) GTEST_SKIP() << kNoXrt;
    // The simulators' cache is shared, and the rest is the test's own.
    fs::create_directories(cache_folder() / "simulators");
    fs::create_directories(here_ / "cache");
    fs::create_directory_symlink(cache_folder() / "simulators", here_ / "cache/simulators");
    here_.environment = {{"XILINX_XRT", SYSTILE_XRT_HOME},
                         {"SYSTILE_TEST_BOARD", here_ / "board"},
                         {"SYSTILE_BOARD_ROOT", here_ / "root"},
                         {"SYSTILE_CACHE_DIR", here_ / "cache"},
                         {"SYSTILE_XCLBIN", ""}};
    here_.write("board/architecture.json", to_json(int8_square()));
    here_.write("alveo.xclbin", VitisXclbin().bytes());
    save_program(doubling_program(int8_square()), here_ / "double.stp");
    host::write_npy(here_ / "x.npy", ramp(-60, 1, 3));
  }

  Outcome systile(std::vector<std::string> words) const {
    words.insert(words.begin(), SYSTILE_PROGRAM);
    return here_.run(words);
  }

  json answer(std::vector<std::string> words) const {
    words.emplace_back("--json");
    const Outcome outcome = systile(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return json::parse(outcome.out);
  }

  Outcome run_doubling() const {
    return systile({"run", "double.stp", "--device", "xrt", "--input", "x.npy", "-o", "out"});
  }

  void expect_a_correct_run() const {
    const Outcome outcome = run_doubling();
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(host::read_npy(here_ / "out/y.npy"), ramp(-120, 2, 3));
  }

  /// Flashes the board, and then gives it the trouble.
  void flash(const std::string& trouble = "") const {
    answer({"flash", "alveo.xclbin"});
    here_.write("board/trouble", trouble);
    here_.write("board/log", "");
  }

  Workspace here_;
};

TEST_F(OnABoard, AWholeNetworkGivesRefsBytesAndNeedsBothSyncs) {
  const std::string example = SYSTILE_SOURCE_DIR "/examples/fashion_mnist/";
  answer({"compile", example + "model.onnx", "--arch", "board/architecture.json", "--calibrate",
          example + "images.npy", "--no-tune", "-o", "net.stp"});
  const Tensor images = host::read_npy(example + "images.npy");
  host::write_npy(here_ / "two.npy", {DType::Float32, {2, 1, 28, 28}, images.bytes().first(2 * 28 * 28 * 4)});
  const auto output_on = [&](const std::string& device) {
    fs::remove_all(here_ / "out");
    const Outcome outcome =
        systile({"run", "net.stp", "--device", device, "--input", "two.npy", "-o", "out"});
    return outcome.status == 0 ? here_.read("out/probabilities.npy") : outcome.err;
  };
  const std::string expected = output_on("ref");
  ASSERT_THAT(expected, HasSubstr("NUMPY"));
  flash();
  EXPECT_EQ(output_on("xrt"), expected);
  flash("no-sync-to");
  EXPECT_NE(output_on("xrt"), expected);
  flash("no-sync-from");
  EXPECT_NE(output_on("xrt"), expected);
}

TEST_F(OnABoard, SendsWeightsOnceAndTheNextInputDuringARun) {
  flash();
  expect_a_correct_run();
  const int64_t code =
      round_up(8 * std::ssize(std::get<0>(doubling_program(int8_square()).segments[0]).code), 64);
  EXPECT_EQ(here_.read("board/log"), fmt::format(R"(load
allocate 4096 in bank 2
send 64 of 1
allocate 4096 in bank 2
send {0} of 2
allocate 4096 in bank 2
send 128 of 3
send 64 of 3
start
allocate 4096 in bank 2
send 128 of 4
send 64 of 4
start
fetch 64 of 3
send 64 of 3
start
fetch 64 of 4
fetch 64 of 3
)",
                                                 code));
}

TEST_F(OnABoard, ReportsCyclesAndSeconds) {
  flash();
  const json board = answer({"run", "double.stp", "--device", "xrt:0", "--input", "x.npy"});
  EXPECT_EQ(board["cycles"], answer({"run", "double.stp", "--device", "rtl", "--input", "x.npy"})["cycles"]);
  EXPECT_GT(board["seconds"], 0);
}

TEST_F(OnABoard, AHangEndsWithEachEnginesState) {
  flash("hang");
  EXPECT_THAT(run_doubling(),
              AllOf(FailsWith("did not finish within"), FailsWith("store: idle, 0 finished")));
  EXPECT_FALSE(here_.has("out"));
}

TEST_F(OnABoard, ADeadBusSaysHowToResetTheBoard) {
  flash("dead-bus");
  EXPECT_THAT(run_doubling(), AllOf(FailsWith("does not answer an abort: reset it"), FailsWith("(load: ")));
}

TEST_F(OnABoard, ABusErrorWritesNoOutput) {
  flash("bus-error");
  EXPECT_THAT(run_doubling(), FailsWith("SLVERR"));
  EXPECT_FALSE(here_.has("out"));
}

TEST_F(OnABoard, NamesTheFieldThatDiffers) {
  flash();
  save_program(doubling_program(int8_tall()), here_ / "double.stp");
  EXPECT_THAT(run_doubling(), FailsWith("program: 16 rows, device: 8"));
  EXPECT_EQ(here_.read("board/log"), "load\n");
}

TEST_F(OnABoard, AFailedAllocationSaysHowManyBytes) {
  flash("no-memory");
  EXPECT_THAT(run_doubling(), FailsWith("cannot allocate 64 bytes in memory bank 2"));
}

TEST_F(OnABoard, ATruncatedXclbinNeverReachesTheBoard) {
  here_.write("cut.xclbin", here_.read("alveo.xclbin").substr(0, 700));
  EXPECT_THAT(systile({"flash", "cut.xclbin"}), FailsWith("cut.xclbin: is cut short"));
  EXPECT_FALSE(here_.has("board/log"));
}

TEST_F(OnABoard, FlashSaysWhyItFailed) {
  EXPECT_THAT(systile({"flash", "alveo.xclbin", "--device", "xrt:1"}), FailsWith("no board xrt:1"));
  EXPECT_EQ(systile({"flash", "alveo.xclbin", "--device", "rtl"}).status, 2);
  EXPECT_EQ(systile({"selftest", "--device", "xrt:one"}).status, 2);
  for (const auto& [trouble, message] :
       std::map<std::string, std::string>{{"other-shell", "built for this board"},
                                          {"busy", "another process"},
                                          {"empty-fabric", "no Systile core"}}) {
    here_.write("board/trouble", trouble);
    EXPECT_THAT(systile({"flash", "alveo.xclbin"}), FailsWith(message));
  }
}

TEST_F(OnABoard, RunNeverReprogramsABoard) {
  EXPECT_THAT(run_doubling(), FailsWith("holds no design"));
  flash();
  here_.write("board/held.xclbin", VitisXclbin{.uuid = 'v'}.bytes());
  EXPECT_THAT(run_doubling(), FailsWith("a design that you did not flash"));
  EXPECT_EQ(here_.read("board/log"), "");
  here_.environment["SYSTILE_XCLBIN"] = "alveo.xclbin";
  expect_a_correct_run();
}

TEST_F(OnABoard, DevicesListsWhatItFinds) {
  EXPECT_THAT(answer({"devices"})["boards"][0]["problem"].dump(), HasSubstr("systile flash"));
  flash();
  const json list = answer({"devices"});
  ASSERT_EQ(list["boards"].size(), 1);
  EXPECT_EQ(list["boards"][0]["identity"]["weightRows"], 512);
  EXPECT_THAT(systile({"devices"}).out,
              HasSubstr("8x8 int8, 16.0 KiB of activations, 64-bit ports, 273 MHz"));
}

TEST_F(OnABoard, WithNoBoardDevicesSaysWhatToDo) {
  fs::remove(here_ / "board/architecture.json");
  EXPECT_THAT(systile({"devices"}).out, AllOf(HasSubstr("no board xrt:0"), HasSubstr("use the device rtl")));
  here_.environment["XILINX_XRT"] = here_ / "nowhere";
  EXPECT_THAT(systile({"devices"}).out, HasSubstr("setup.sh"));
}

TEST_F(OnABoard, OnlyABoardCommandLoadsXrt) {
  fs::remove(here_ / "board/architecture.json");
  here_.environment["LD_DEBUG"] = "files";
  EXPECT_THAT(systile({"devices"}).err, HasSubstr("libxrt_coreutil"));
  EXPECT_THAT(systile({"run", "double.stp", "--device", "ref", "--input", "x.npy"}).err,
              testing::Not(HasSubstr("libxrt")));
}

TEST_F(OnABoard, SelfTestPassesAGoodBoardAndFailsABadOne) {
  flash();
  const json good = answer({"selftest", "--device", "xrt"});
  EXPECT_EQ(good["passed"], true);
  EXPECT_GT(good["clockMhz"], 0);
  EXPECT_GT(good["readBytesPerCycle"], 7);
  flash("no-sync-from");
  EXPECT_THAT(systile({"selftest", "--device", "xrt"}), FailsWith("failed 9 of 9 checks"));
}

TEST_F(OnABoard, SelfTestFailsAClockAboveTheOneThatMetTiming) {
  flash("fast-clock");
  const Outcome outcome = systile({"selftest", "--device", "xrt", "--json"});
  EXPECT_THAT(outcome, FailsWith("failed 1 of 10 checks"));
  EXPECT_EQ(json::parse(outcome.out)["passed"], false);
  EXPECT_THAT(outcome.out, HasSubstr("above the 273 MHz that met timing"));
}

/// Linux's side of a Zynq is a folder of plain files.
class OnAZynq : public OnABoard {
 protected:
  void SetUp() override {
    OnABoard::SetUp();
    if (IsSkipped()) return;
    write_design(int8_square());
    write_zynq_root(here_);
  }

  void write_design(const Architecture& architecture, const std::string& part = "7z020clg400") const {
    here_.write("zynq.xclbin", driver::write_xclbin({architecture, 0xa0000000, 1 << 30,
                                                     stand_in_bitstream(part), stand_in_overlay()}));
  }

  void install_xmutil(const std::string& answer, const std::string& then = "") {
    here_.write_script("bin/xmutil", "echo \"$@\" >>xmutil.log; echo '" + answer + "'\n" + then);
    here_.environment["PATH"] = here_ / "bin:" + std::getenv("PATH");
  }

  const std::string application_ = "root/lib/firmware/xilinx/systile/";
};

TEST_F(OnAZynq, FlashAppliesAnOverlayAndAnyUserMayThenRun) {
  EXPECT_EQ(answer({"flash", "zynq.xclbin"})["identity"]["rows"], 8);
  EXPECT_EQ(here_.read(kOverlays + std::string("/systile/path")), "systile.dtbo");
  EXPECT_EQ(here_.read("root/lib/firmware/systile.dtbo"), stand_in_overlay());
  EXPECT_EQ(here_.read("root/lib/firmware/systile.bit.bin"), driver::fabric_image(stand_in_bitstream()));
  EXPECT_FALSE(here_.has("cache/boards"));
  expect_a_correct_run();
}

TEST_F(OnAZynq, FlashUsesXmutilOnAKria) {
  install_xmutil("systile: loaded to slot 0");
  answer({"flash", "zynq.xclbin"});
  EXPECT_EQ(here_.read("xmutil.log"), "unloadapp\nloadapp systile\n");
  EXPECT_EQ(json::parse(here_.read(application_ + "shell.json"))["shell_type"], "XRT_FLAT");
  EXPECT_TRUE(here_.has(application_ + "systile.bit.bin") && here_.has(application_ + "systile.dtbo"));
  EXPECT_TRUE(fs::is_empty(here_ / kOverlays));

  install_xmutil("Accelerator loaded to slot -1");
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("slot -1"));
  EXPECT_THAT(run_doubling(), FailsWith("systile flash"));
}

TEST_F(OnAZynq, NoRegisterIsReadUnlessTheFabricWasProgrammed) {
  here_.write("root/sys/class/fpga_manager/fpga0/state", "write error\n");
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("'write error'"));
  fs::remove_all(here_ / kOverlays);
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("mount configfs"));
  fs::remove_all(here_ / "root");
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("on the board"));
  EXPECT_FALSE(here_.has("root") || here_.has("board/log"));
}

TEST_F(OnAZynq, FlashNoticesThatTheFabricHoldsAnotherCore) {
  write_design(int8_tall());
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("describes another core"));
  EXPECT_THAT(run_doubling(), FailsWith("systile flash"));
}

TEST_F(OnAZynq, FlashLeavesNoOverclockedDesignToRun) {
  install_xmutil("systile: loaded to slot 0");
  answer({"flash", "zynq.xclbin"});
  here_.write("board/trouble", "fast-clock");
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("MHz that met timing"));
  EXPECT_THAT(run_doubling(), FailsWith("systile flash"));
}

TEST_F(OnAZynq, FlashRefusesAnotherPartOrAKernelWithoutZoclBeforeTouchingTheFabric) {
  install_xmutil("systile: loaded to slot 0");
  name_board(here_, kKv260);
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("is for 7z020clg400, and the FPGA is an xck26"));
  write_design(int8_square(), "xck26-sfvc784-2LV-c");
  remove_zocl(here_);
  EXPECT_THAT(systile({"flash", "zynq.xclbin"}), FailsWith("apt install xrt xrt-dkms"));
  EXPECT_FALSE(here_.has("xmutil.log") || here_.has(application_) || here_.has("board/log"));
}

TEST_F(OnAZynq, FlashAsksXrtOnlyOnceTheRenderNodeIsThere) {
  fs::remove(here_ / kRenderNode);
  install_xmutil("systile: loaded to slot 0",
                 fmt::format("[ $1 = unloadapp ] || (sleep 0.3; touch {}) >/dev/null 2>&1 &", kRenderNode));
  answer({"flash", "zynq.xclbin"});
  expect_a_correct_run();
}

}  // namespace
}  // namespace systile::test
