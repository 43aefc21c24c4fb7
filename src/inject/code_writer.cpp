#include "inject/code_writer.h"

namespace weft {
namespace {

// Writes this close share pages, which either would make private anyway.
constexpr uint64_t kLargestJoinedGap = 4096;

uint64_t EndOf(const CodeWrite& write) { return write.address + write.after.size(); }

}  // namespace

Result<CodeWriter> CodeWriter::Prepare(const ProcessMemory& memory,
                                       const std::vector<CodeWrite>& writes) {
  CodeWriter writer;
  for (size_t first = 0, end = 0; first < writes.size(); first = end) {
    for (++end; end < writes.size(); ++end) {
      if (writes[end].address - EndOf(writes[end - 1]) > kLargestJoinedGap) break;
    }
    const uint64_t start = writes[first].address;
    const uint64_t size = EndOf(writes[end - 1]) - start;
    std::string bytes = memory.Read(start, size);
    for (size_t i = first; i < end; ++i) {
      const CodeWrite& write = writes[i];
      if (bytes.size() != size ||
          bytes.compare(write.address - start, write.before.size(), write.before) != 0) {
        return Failure(
            "its code in memory differs from its file, as under a debugger or a uprobe; remove "
            "those breakpoints");
      }
      bytes.replace(write.address - start, write.after.size(), write.after);
    }
    writer.stretches_.push_back({start, std::move(bytes)});
  }
  return writer;
}

Status CodeWriter::Apply(const ProcessMemory& memory) const {
  for (const Stretch& stretch : stretches_) WEFT_TRY(memory.Write(stretch.address, stretch.bytes));
  return Ok();
}

}  // namespace weft
