// unwind_bench [--benchmark_...] CMD ARG...
// Samples a command, and then unwinds those samples again and again, with weft and with libdw.
#include <benchmark/benchmark.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include "format/file_writer.h"
#include "process/command.h"
#include "sample/sample_feed.h"
#include "symbols/code_context.h"

namespace weft {
namespace {

using Samples = std::vector<PlacedSample>;

Result<Samples> Collect(const std::vector<std::string>& argv, Sink& sink, CodeContext& code,
                        std::unique_ptr<SampleFeed>& feed, SamplingPlan& plan) {
  WEFT_ASSIGN(const auto command, Command::Hold(argv, InheritedSignals()));
  WEFT_ASSIGN(const SamplingMachine machine, ProbeSamplingMachine());
  WEFT_ASSIGN(plan, PlanSampling({.events = {"cpu-clock:u"}}, Target::Kind::kCommand, machine));
  WEFT_ASSIGN(RingSet rings, OpenRings(plan.ring_size, false));
  Samples samples;
  feed = std::make_unique<SampleFeed>(
      plan, std::move(rings), sink, code.modules(), &code.hidden(),
      [&](PlacedSample& sample) { samples.push_back(std::move(sample)); });
  WEFT_TRY(feed->Start({.ids = {command->pid()}, .command = argv}, /*stopped=*/false));
  WEFT_TRY(command->Release());
  for (; !command->PollStatus(); usleep(10000)) feed->Drain();
  feed->Stop();
  if (samples.empty()) return Failure("the command gave no samples; name one that runs for longer");
  return samples;
}

// libdw's own frame walk, over the same copies.
class Libdw {
 public:
  Libdw(const CodeMap& code, const ModuleRegistry& modules)
      : dwfl_(dwfl_begin(&kLookups), dwfl_end) {
    for (const CodeMap::Range& range : code.ranges()) {
      const auto binary = modules.Find(ModuleId{range.value.module})->binary;
      if (!binary) continue;
      const uint64_t linked =
          binary->OpenElf()->AddressOf(range.start - range.value.bias).value_or(0);
      dwfl_report_elf(dwfl_.get(), binary->path.c_str(), binary->path.c_str(),
                      dup(binary->file->fd()), range.start - linked, true);
    }
    dwfl_report_end(dwfl_.get(), nullptr, nullptr);
    dwfl_attach_state(dwfl_.get(), nullptr, 1, &kThread, this);
  }

  const std::vector<uint64_t>& Unwind(const RawSample& sample) {
    sample_ = &sample;
    addresses_.clear();
    const auto visit = [](Dwfl_Frame* frame, void* self) -> int {
      Dwarf_Addr pc = 0;
      bool interrupted = false;
      dwfl_frame_pc(frame, &pc, &interrupted);
      static_cast<Libdw*>(self)->addresses_.push_back(interrupted ? pc : pc - 1);
      return DWARF_CB_OK;
    };
    dwfl_getthread_frames(dwfl_.get(), 1, visit, this);
    return addresses_;
  }

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> dwfl_;
  const RawSample* sample_ = nullptr;
  std::vector<uint64_t> addresses_;

  static bool ReadWord(Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const RawSample& sample = *static_cast<Libdw*>(self)->sample_;
    return StackCopy{sample.registers.sp(), sample.stack}.Read(address, *word);
  }

  static bool SetRegisters(Dwfl_Thread* thread, void* self) {
    const Registers& registers = static_cast<Libdw*>(self)->sample_->registers;
    const bool set =
        dwfl_thread_state_registers(thread, 0, kRegisterCount, registers.values.data());
    dwfl_thread_state_register_pc(thread, registers.pc);
    return set;
  }

  static constexpr Dwfl_Callbacks kLookups = {
      .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                           GElf_Word, char**) { return -1; }};
  static constexpr Dwfl_Thread_Callbacks kThread = {
      .next_thread = [](Dwfl*, void*, void**) { return 0; },
      .get_thread = [](Dwfl*, pid_t, void* self,
                       void** thread) { return (*thread = self) != nullptr; },
      .memory_read = ReadWord,
      .set_initial_registers = SetRegisters};
};

// The share of samples in which every frame that libdw finds is weft's too.
double Agreement(const Samples& samples, Libdw& libdw) {
  std::vector<UnwoundFrame> frames;
  const auto agreeing = std::ranges::count_if(samples, [&](const PlacedSample& sample) {
    Unwind(*sample.code, sample.raw.registers, sample.raw.stack, frames);
    const std::vector<uint64_t>& theirs = libdw.Unwind(sample.raw);
    const auto same = [&](uint64_t address, const UnwoundFrame& frame) {
      const CodeMap::Range* range = sample.code->Find(address);
      return range != nullptr &&
             frame == UnwoundFrame{range->value.module, address - range->value.bias};
    };
    return theirs.size() <= frames.size() &&
           std::equal(theirs.begin(), theirs.end(), frames.begin(), same);
  });
  return static_cast<double>(agreeing) / static_cast<double>(samples.size());
}

// Returns how many frames it found.
using UnwindOne = std::function<size_t(const PlacedSample&)>;

const Samples* all_samples;
UnwindOne with_weft;
UnwindOne with_libdw;

// One iteration is one pass over all samples, so their stacks do not stay in the inner caches.
void Passes(benchmark::State& state, const UnwindOne* unwind) {
  size_t frames = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (const PlacedSample& sample : *all_samples) frames += (*unwind)(sample);
  }
  state.SetItemsProcessed(static_cast<int64_t>(frames));
}
BENCHMARK_CAPTURE(Passes, weft, &with_weft);
BENCHMARK_CAPTURE(Passes, libdw, &with_libdw);

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const UniqueFd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  FileWriter sink(nowhere.get(), "/dev/null", {}, {});
  CodeContext code;
  code.Start(sink);
  SamplingPlan plan;
  std::unique_ptr<SampleFeed> feed;  // owns the unwind tables
  const Result<Samples> samples = argc > 1
                                      ? Collect({argv + 1, argv + argc}, sink, code, feed, plan)
                                      : Misuse("there is no command; name one");
  if (!samples.ok()) {
    fmt::print(stderr, "unwind_bench: {}\n", Message(samples.status()));
    return 1;
  }
  Libdw libdw(*samples->back().code, code.modules());
  benchmark::AddCustomContext("agreement", fmt::format("{}", Agreement(*samples, libdw)));
  std::vector<UnwoundFrame> frames;
  all_samples = &*samples;
  with_weft = [&](const PlacedSample& sample) {
    Unwind(*sample.code, sample.raw.registers, sample.raw.stack, frames);
    return frames.size();
  };
  with_libdw = [&](const PlacedSample& sample) { return libdw.Unwind(sample.raw).size(); };
  benchmark::RunSpecifiedBenchmarks();
  all_samples = nullptr;
  with_weft = with_libdw = nullptr;
  return 0;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) { return weft::Main(argc, argv); }
