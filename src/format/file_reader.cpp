// Names follow the events that they describe, so a recording is read in two passes: everything but
// the events when it is opened, and then the events, holding only the chunks that overlap in time.
#include "format/file_reader.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "format/chunk_directory.h"
#include "format/chunk_file.h"
#include "format/definition_limits.h"
#include "format/event_block.h"
#include "format/run_start.h"
#include "format/stream_decoder.h"
#include "format/value_merger.h"

namespace weft {
namespace {

// Chunks overlap only where a run's sources write at once, so real files stay far below these.
constexpr size_t kMaxOpenBlocks = 256;
constexpr size_t kMaxOpenBytes = 256 << 20;

// Each thread has chunks of values of its own, so any number of those may overlap.
constexpr size_t kMemoryForValues = 64 << 20;

struct Stream {
  Stream(Catalog& catalog, KindIndex& kinds) : decoder(catalog, kinds) {}

  uint64_t RecordingTime(uint64_t monotonic_ns) const {
    return start_ns + (monotonic_ns - std::min(monotonic_ns, start_monotonic_ns));
  }
  TimeRange RecordingTime(TimeRange range) const {
    return {RecordingTime(range.from_ns), RecordingTime(range.to_ns)};
  }

  StreamDecoder decoder;
  TimeRange seen{UINT64_MAX, 0};  // of its events and watermarks
  uint64_t start_monotonic_ns = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

struct WaitingChunk {
  ChunkEntry entry;
  const Stream* stream;
  TimeRange time;
};

struct OpenBlock {
  std::unique_ptr<EventBlock> block;
  uint64_t file_offset = 0;
  size_t next = 0;

  EventPosition position() const { return {block->events[next].time_ns, file_offset}; }
};

std::vector<Hole> HolesBetween(std::vector<Snapshot> snapshots) {
  std::ranges::sort(snapshots, {}, [](const Snapshot& snapshot) { return snapshot.time.from_ns; });
  std::vector<Hole> holes;
  uint64_t end_ns = 0;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    if (i > 0 && snapshots[i].time.from_ns > end_ns) holes.push_back({end_ns});
    end_ns = std::max(end_ns, snapshots[i].time.to_ns);
  }
  return holes;
}

// Only an import stores such a gap, of the file that it came from.
bool TellsOfBrokenSource(const Gap& gap) {
  return gap.kind == gap_kind::kIncomplete || gap.kind == gap_kind::kDamaged;
}

// Of an import from a text, which tells of no run.
bool IsPlaceholder(const Run& run) {
  return run == Run{.duration_ns = run.duration_ns, .finished = true};
}

class FileReader final : public Reader {
 public:
  FileReader(ChunkFile file, uint32_t version) : file_(std::move(file)) {
    info_.format_version = version;
    info_.size_bytes = FileSize(file_.fd());
  }

  Status Load(const std::string& path) {
    const ChunkDirectory directory = ReadChunkDirectory(file_.fd());
    NoteDamage(directory.StrayBytes());
    DefinitionAllowance allowance(info_.size_bytes);
    for (const ChunkEntry& chunk : directory.chunks) WEFT_TRY(LoadChunk(chunk, path, allowance));
    WEFT_TRY(CheckStackDepth(catalog_, path));
    PlaceRuns();
    info_.holes = HolesBetween(info_.snapshots);
    if (!directory.closed && info_.complete) NoteIncomplete();

    for (WaitingChunk& chunk : waiting_) {
      chunk.time = chunk.stream->RecordingTime(chunk.entry.header.time);
    }
    std::ranges::stable_sort(waiting_, {}, [](const auto& chunk) { return chunk.time.from_ns; });
    GatherCallTracks();
    GatherValues();
    return Ok();
  }

  const Catalog& catalog() const override { return catalog_; }
  const RecordingInfo& info() const override { return info_; }

  void Restrict(TimeRange range) override {
    range_ = range;
    values_->DropChunksOutside(range);
    std::erase_if(waiting_, [&](const WaitingChunk& chunk) {
      return chunk.time.to_ns < range.from_ns || chunk.time.from_ns > range.to_ns;
    });
  }

  const Event* Next() override {
    while (true) {
      OpenBlock* block = EarliestBlock();
      const EventPosition* value = values_->Peek();
      if (block == nullptr && value == nullptr) return nullptr;
      const Event& event = block == nullptr || (value != nullptr && *value < block->position())
                               ? values_->Take()
                               : block->block->events[block->next++];
      if (range_.Contains(event.time_ns)) return &event;
    }
  }

  double FractionRead() const override {
    return static_cast<double>(next_waiting_ + values_->chunks_opened()) /
           static_cast<double>(waiting_.size() + values_->chunk_count() + 1);
  }

  std::span<const CallTrack> call_tracks() const override { return call_tracks_; }

  std::unique_ptr<CallBlockDecoder> ReadCalls(const CallTrack::Block& block) override {
    const WaitingChunk& chunk = call_chunks_[block.id];
    const std::optional<std::string> payload = file_.Payload(chunk.entry);
    const auto frame_of = [&](uint64_t id) { return chunk.stream->decoder.frame(id); };
    auto decoder = payload ? CallBlockDecoder::Create(*payload, block.time, frame_of) : nullptr;
    if (!decoder && damaged_call_chunks_.insert(block.id).second) {
      NoteDamage(chunk.entry.end() - chunk.entry.offset, block.time);
    }
    return decoder;
  }

  void Shrink() override {
    Catalog rest;
    rest.kinds = std::move(catalog_.kinds);
    rest.processes = std::move(catalog_.processes);
    rest.tasks = std::move(catalog_.tasks);
    catalog_ = std::move(rest);
    for (auto& [id, stream] : streams_) stream.decoder.ForgetStrings();
    file_.CloseIfDescriptorsAreScarce();
  }

 private:
  // Of the events chunks; null at their end.
  OpenBlock* EarliestBlock() {
    while (true) {
      std::erase_if(open_, [](const OpenBlock& b) { return b.next == b.block->events.size(); });
      const auto earliest = std::ranges::min_element(open_, {}, &OpenBlock::position);
      if (next_waiting_ == waiting_.size() ||
          (!open_.empty() && waiting_[next_waiting_].time.from_ns > earliest->position().first)) {
        return open_.empty() ? nullptr : &*earliest;
      }
      Open(waiting_[next_waiting_++]);
    }
  }

  std::vector<WaitingChunk>& ChunksOf(ChunkKind kind) {
    if (kind == ChunkKind::kEvents) return waiting_;
    return kind == ChunkKind::kCalls ? call_chunks_ : value_chunks_;
  }

  Status LoadChunk(const ChunkEntry& chunk, const std::string& path,
                   DefinitionAllowance& allowance) {
    Stream& stream = streams_.try_emplace(chunk.header.stream, catalog_, kinds_).first->second;
    switch (chunk.header.kind) {
      case ChunkKind::kEvents:
      case ChunkKind::kCalls:
      case ChunkKind::kValues:
        ChunksOf(chunk.header.kind).push_back({chunk, &stream});
        [[fallthrough]];
      case ChunkKind::kWatermark:
        stream.seen = {std::min(stream.seen.from_ns, chunk.header.time.from_ns),
                       std::max(stream.seen.to_ns, chunk.header.time.to_ns)};
        return Ok();
      case ChunkKind::kIndex: return Ok();
      case ChunkKind::kRun:
      case ChunkKind::kDefinitions:
      case ChunkKind::kNames:
      case ChunkKind::kGaps: {
        const std::optional<std::string> payload = file_.Payload(chunk);
        if (payload) WEFT_TRY(allowance.Take(*payload, path));
        if (!payload || !stream.decoder.Decode(*payload)) NoteDamage(chunk.end() - chunk.offset);
        return Ok();
      }
    }
    if ((chunk.header.flags & kMustUnderstand) != 0) {
      return Failure("{} holds data (chunk kind {}) that this weft cannot read; use a newer weft",
                     path, static_cast<int>(chunk.header.kind));
    }
    info_.gaps.Add({.kind = gap_kind::kUnknownChunks,
                    .count = 1,
                    .detail = "chunks of a kind that this weft does not know",
                    .remedy = "read the file with a newer weft"});
    return Ok();
  }

  // Lays the runs on one time axis.
  void PlaceRuns() {
    uint64_t end_ns = 0;
    for (auto& [id, stream] : streams_) {
      const bool any_time = stream.seen.from_ns <= stream.seen.to_ns;
      Run run = stream.decoder.run().value_or(
          Run{.start_monotonic_ns = any_time ? stream.seen.from_ns : 0});
      stream.start_monotonic_ns = run.start_monotonic_ns;
      stream.start_ns = StartOfRun(run, info_.runs.empty() ? run : info_.runs.front(), end_ns);
      run.duration_ns =
          std::max(run.duration_ns, stream.RecordingTime(stream.seen.to_ns) - stream.start_ns);
      end_ns = stream.end_ns = stream.start_ns + run.duration_ns;

      for (Gap gap : stream.decoder.gaps()) {
        if (gap.time) gap.time = stream.RecordingTime(*gap.time);
        info_.gaps.Add(gap);
      }
      for (Snapshot snapshot : stream.decoder.snapshots()) {
        snapshot.time = stream.RecordingTime(snapshot.time);
        snapshot.trigger_ns = stream.RecordingTime(snapshot.trigger_ns);
        info_.snapshots.push_back(std::move(snapshot));
      }
      if (!run.finished) NoteIncomplete();
      if (std::ranges::any_of(stream.decoder.gaps(), TellsOfBrokenSource)) {
        info_.complete = run.finished = false;
      }
      if (!IsPlaceholder(run) || streams_.size() > 1) info_.runs.push_back(std::move(run));
    }
  }

  void GatherCallTracks() {
    absl::flat_hash_map<std::pair<const Stream*, uint64_t>, size_t> track_of;
    for (size_t id = 0; id < call_chunks_.size(); ++id) {
      const auto& [entry, stream, unused] = call_chunks_[id];
      // The checksum is tested when the block is read.
      const uint64_t task =
          ByteCursor(ReadAt(file_.fd(), entry.offset + kChunkHeaderSize, sizeof task)).Varint();
      const auto [found, added] = track_of.try_emplace({stream, task}, call_tracks_.size());
      if (added) call_tracks_.push_back({stream->decoder.task(task), {}, stream->end_ns});
      CallTrack& track = call_tracks_[found->second];
      // Whatever the file says, a thread's time never goes back.
      const uint64_t from_ns = std::max(stream->RecordingTime(entry.header.time.from_ns),
                                        added ? 0 : track.blocks.back().time.to_ns);
      const uint64_t length_ns = entry.header.time.to_ns - entry.header.time.from_ns;
      track.blocks.push_back({id, {from_ns, from_ns + std::min(length_ns, UINT64_MAX - from_ns)}});
      track.end_ns = std::max(track.end_ns, track.blocks.back().time.to_ns);
    }
    std::ranges::stable_sort(call_tracks_, {},
                             [](const CallTrack& track) { return track.blocks[0].time.from_ns; });
  }

  void GatherValues() {
    std::vector<TimedChunk> chunks;
    chunks.reserve(value_chunks_.size());
    for (const auto& [entry, stream, unused] : std::exchange(value_chunks_, {})) {
      const uint64_t from_ns = stream->RecordingTime(entry.header.time.from_ns);
      const uint64_t length_ns = entry.header.time.to_ns - entry.header.time.from_ns;
      chunks.push_back({entry,
                        &stream->decoder,
                        {from_ns, from_ns + std::min(length_ns, UINT64_MAX - from_ns)}});
    }
    values_.emplace(file_, std::move(chunks), kMemoryForValues, [this](const TimedChunk& chunk) {
      NoteDamage(chunk.entry.end() - chunk.entry.offset, chunk.time);
    });
  }

  void Open(const WaitingChunk& chunk) {
    size_t open_bytes = 0;
    for (const OpenBlock& open : open_) open_bytes += open.block->MemorySize();
    std::optional<std::string> payload;
    if (open_.size() < kMaxOpenBlocks && open_bytes < kMaxOpenBytes)
      payload = file_.Payload(chunk.entry);
    auto block = payload ? DecodeEventBlock(*std::move(payload), chunk.stream->decoder) : nullptr;
    if (!block) {
      NoteDamage(chunk.entry.end() - chunk.entry.offset, chunk.time);
      return;
    }
    for (Event& event : block->events) event.time_ns = chunk.stream->RecordingTime(event.time_ns);
    open_.push_back({.block = std::move(block), .file_offset = chunk.entry.offset});
  }

  void NoteIncomplete() {
    info_.complete = false;
    info_.gaps.Add({.kind = gap_kind::kIncomplete,
                    .count = 1,
                    .detail = "runs with no end: the recorder was killed, ran out of disk or is "
                              "still going, or the file was cut",
                    .remedy = "what is here is sound; stop weft with Ctrl-C or SIGTERM to get the "
                              "rest, and the final count of gaps"});
  }

  void NoteDamage(uint64_t bytes, std::optional<TimeRange> time = std::nullopt) {
    if (bytes > 0) info_.complete = false;
    info_.gaps.Add({.kind = gap_kind::kDamaged,
                    .count = bytes,
                    .detail = "bytes of the file skipped as damaged",
                    .remedy = "copy the file again from where it was recorded",
                    .time = time});
  }

  ChunkFile file_;
  Catalog catalog_;
  KindIndex kinds_;
  RecordingInfo info_;
  std::map<uint32_t, Stream> streams_;
  std::vector<WaitingChunk> waiting_;
  size_t next_waiting_ = 0;
  std::vector<OpenBlock> open_;
  TimeRange range_;
  std::vector<WaitingChunk> call_chunks_;
  std::set<size_t> damaged_call_chunks_;
  std::vector<CallTrack> call_tracks_;
  std::vector<WaitingChunk> value_chunks_;  // until the runs are placed
  std::optional<ValueMerger> values_;
};

}  // namespace

Status ExplainUnopenedInput(const std::string& path) {
  switch (errno) {
    case ENOENT:
      return Failure("{} does not exist; make it with weft record, or name another file with -i",
                     path);
    case EACCES:
      return Failure(
          "cannot read {}: {}; a recording is private to the user who made it, so "
          "read it as that user, or chown it",
          path, ErrnoText());
    case EISDIR:
    case EINVAL: return Failure("{} is not a regular file; name a recording on disk", path);
    default: return Failure("cannot read {}: {}; name another file with -i", path, ErrnoText());
  }
}

Result<std::unique_ptr<Reader>> OpenRecording(const std::string& path) {
  UniqueFd fd = OpenRegularFile(path);
  if (!fd) return ExplainUnopenedInput(path);
  return OpenRecording(std::move(fd), path);
}

Result<std::unique_ptr<Reader>> OpenRecording(UniqueFd fd, const std::string& path) {
  WEFT_ASSIGN(const uint32_t version, CheckFileHeader(fd.get(), path));
  auto reader = std::make_unique<FileReader>(ChunkFile(std::move(fd), path), version);
  WEFT_TRY(reader->Load(path));
  return reader;
}

}  // namespace weft
