#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "format/catalog.h"
#include "format/gap.h"
#include "format/run.h"
#include "format/sections.h"

namespace weft {

// A stream's ids to the Catalog's. Whatever a file holds, the result is a valid row.
template <typename Id>
class IdMap {
 public:
  // Returns `fallback` for an id that was never defined.
  Id Get(uint64_t id, Id fallback = {}) const {
    const auto found = ids_.find(id);
    return found == ids_.end() ? fallback : found->second;
  }
  void Set(uint64_t id, Id mapped) { ids_[id] = mapped; }

 private:
  absl::flat_hash_map<uint64_t, Id> ids_ = {{0, Id{}}};
};

// Kinds by their encoded rows, less the attributes of samples and calls. Appended runs share their
// kinds, so that a report sums over them.
using KindIndex = absl::flat_hash_map<std::string, KindId>;

// Reads the sections of one stream, that is one run, into a Catalog that other streams share.
class StreamDecoder {
 public:
  StreamDecoder(Catalog& catalog, KindIndex& kind_index);

  // False if the payload is malformed; the rows before the fault are kept.
  bool Decode(std::string_view payload);

  const Catalog& catalog() const { return catalog_; }
  const std::optional<Run>& run() const { return run_; }
  const std::vector<Gap>& gaps() const { return gaps_; }

  KindId kind(uint64_t id) const { return kinds_.Get(id); }
  FrameId frame(uint64_t id) const { return frames_.Get(id); }
  TaskId task(uint64_t id) const { return tasks_.Get(id); }
  StackId stack(uint64_t id) const { return stacks_.Get(id, kTruncatedStack); }

 private:
  // False for a section that this version does not know.
  bool ReadRow(Section section, uint64_t id, ByteCursor& in, uint64_t& previous);
  void ReadRun(ByteCursor& in);
  void ReadKind(uint64_t id, ByteCursor& in);
  void ReadLines(uint64_t id, ByteCursor& in);
  void ReadGap(ByteCursor& in);
  FunctionName ReadFunction(ByteCursor& in) const;
  Frame* DefinedFrame(uint64_t id);

  Catalog& catalog_;
  KindIndex& kind_index_;
  std::optional<Run> run_;
  std::vector<Gap> gaps_;
  IdMap<KindId> kinds_;
  IdMap<ModuleId> modules_;
  IdMap<FrameId> frames_;
  IdMap<StackId> stacks_;
  IdMap<ProcessId> processes_;
  IdMap<TaskId> tasks_;
  IdMap<StringId> strings_;
};

}  // namespace weft
