#include "sample/kernel_record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/bytes.h"
#include "perfabi/sampled_registers.h"
#include "process/kernel_release.h"

namespace weft {
namespace {

// Every record but a sample ends with pid, tid, time and event id.
constexpr size_t kTrailerSize = 24;

void ReadTask(ByteCursor& in, KernelRecord& record) {
  record.pid = in.Fixed<int32_t>();
  record.tid = in.Fixed<int32_t>();
}

std::string ReadName(const ByteCursor& in) {
  return std::string(in.rest().substr(0, in.rest().find('\0')));
}

void ReadSample(ByteCursor& in, const SampleLayout& layout, KernelRecord& record) {
  record.event_id = in.Fixed<uint64_t>();
  ReadTask(in, record);
  record.time_ns = in.Fixed<uint64_t>();
  RawSample& sample = record.body.emplace<RawSample>();
  sample.period = layout.implied_period ? *layout.implied_period : in.Fixed<uint64_t>();
  const std::string_view chain = in.Take(in.Fixed<uint64_t>() * sizeof(uint64_t));
  if (!chain.empty()) {
    sample.kernel_frames.resize(chain.size() / sizeof(uint64_t));
    std::memcpy(sample.kernel_frames.data(), chain.data(), chain.size());
    std::erase_if(sample.kernel_frames,
                  [](uint64_t address) { return address >= PERF_CONTEXT_MAX; });
  }
  if (layout.has_payload) sample.payload = in.Take(in.Fixed<uint32_t>());
  if (const auto abi = in.Fixed<uint64_t>(); abi != PERF_SAMPLE_REGS_ABI_NONE) {
    sample.user_state = abi == PERF_SAMPLE_REGS_ABI_64 ? RawSample::UserState::kNative
                                                       : RawSample::UserState::kOtherWordSize;
    for (const uint8_t number : kSampledRegisters) {
      (number == kSampledPc ? sample.registers.pc : sample.registers.values[number]) =
          in.Fixed<uint64_t>();
    }
  }
  // The record always has room for the whole copy, of which only the start may be filled.
  const std::string_view room = in.Take(in.Fixed<uint64_t>());
  if (!room.empty()) sample.stack = room.substr(0, in.Fixed<uint64_t>());
  sample.stack_was_cut = sample.stack.size() == room.size();
}

CodeMapping ReadMapping(ByteCursor& in, uint16_t misc, uint64_t time_ns) {
  CodeMapping mapping{.start = in.Fixed<uint64_t>(), .mapped_ns = time_ns};
  mapping.end = mapping.start + in.Fixed<uint64_t>();
  mapping.file_offset = in.Fixed<uint64_t>();
  ByteCursor identity(in.Take(24));
  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    const auto size = identity.Fixed<uint8_t>();
    identity.Take(3);
    mapping.build_id = identity.Take(size);
  } else {
    const auto major_number = identity.Fixed<uint32_t>();
    mapping.device = makedev(major_number, identity.Fixed<uint32_t>());
    mapping.inode = identity.Fixed<uint64_t>();
  }
  in.Take(8);  // protection and flags
  mapping.path = ReadName(in);
  return mapping;
}

bool ReadSideBand(const perf_event_header& header, ByteCursor& in, KernelRecord& record) {
  switch (header.type) {
    case PERF_RECORD_MMAP2:
      ReadTask(in, record);
      record.body = ReadMapping(in, header.misc, record.time_ns);
      return true;
    case PERF_RECORD_COMM:
      // One thread can name another.
      record.body = NameRecord{.pid = in.Fixed<int32_t>(),
                               .tid = in.Fixed<int32_t>(),
                               .name = ReadName(in),
                               .by_exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
      return true;
    case PERF_RECORD_FORK: {
      const auto pid = in.Fixed<int32_t>();
      in.Take(4);
      record.body = ForkRecord{.pid = pid, .tid = in.Fixed<int32_t>()};
      return true;
    }
    case PERF_RECORD_EXIT: record.body = ExitRecord{}; return true;
    case PERF_RECORD_THROTTLE: record.body = ThrottleRecord{}; return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE: {
      static const int kPreempted =
          KernelIsAtLeast(4, 17) ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0;
      record.body = SwitchRecord{(header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0,
                                 (header.misc & kPreempted) != 0};
      return true;
    }
    // A thread that was running when weft attached has no other way to show that.
    case PERF_RECORD_ITRACE_START: record.body = SwitchRecord{}; return true;
    case PERF_RECORD_AUX: {
      const auto offset = in.Fixed<uint64_t>();
      record.body = AuxRecord{
          .end = offset + in.Fixed<uint64_t>(),
          .is_cut_short =
              (in.Fixed<uint64_t>() & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) != 0};
      return true;
    }
    case PERF_RECORD_LOST: in.Take(8); [[fallthrough]];
    case PERF_RECORD_LOST_SAMPLES: record.body = LostRecord{in.Fixed<uint64_t>()}; return true;
    default: return false;
  }
}

}  // namespace

std::optional<KernelRecord> DecodeKernelRecord(std::string_view bytes, const SampleLayout& layout) {
  ByteCursor in(bytes);
  const auto header = in.Fixed<perf_event_header>();
  KernelRecord record;
  if (header.type == PERF_RECORD_SAMPLE) {
    ReadSample(in, layout, record);
  } else {
    ByteCursor body(in.Take(in.rest().size() - kTrailerSize));
    ReadTask(in, record);
    record.time_ns = in.Fixed<uint64_t>();
    record.event_id = in.Fixed<uint64_t>();
    if (!ReadSideBand(header, body, record) || !body.ok()) return std::nullopt;
  }
  if (!in.ok()) return std::nullopt;
  return record;
}

}  // namespace weft
