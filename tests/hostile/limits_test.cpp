// Input past each limit in docs/hostile-input.md, under the fixture's caps.
#include <zstd.h>

#include "base/bytes.h"
#include "format/chunk.h"
#include "format/sections.h"
#include "hostile/hostile_test.h"

namespace weft::testing {
namespace {

std::string Repeated(std::string_view bytes, size_t times) {
  std::string all;
  all.reserve(bytes.size() * times);
  while (times-- > 0) all += bytes;
  return all;
}

std::string Packed(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string ChunkOf(std::string_view payload, uint8_t flags = kCompressed) {
  ChunkHeader header{.kind = ChunkKind::kDefinitions, .flags = flags};
  std::string chunk;
  AppendChunk(header, payload, chunk);
  return chunk;
}

std::string ChunkOf(Section section, std::string_view rows) {
  ByteWriter payload;
  payload.Varint(static_cast<uint64_t>(section));
  payload.String(rows);
  return ChunkOf(payload.bytes());
}

using std::string_view_literals::operator""sv;
using Limits = HostileInputTest;

TEST_F(Limits, AChunkOfMoreThan64MibIsDamage) {
  for (const size_t more : {0, 1}) {
    const std::string chunk = ChunkOf(std::string(kMaxChunkSize + (2 * more), '\0'));
    scratch.Write("weft.data", EncodeFileHeader() + chunk + ChunkOf(""));
    EXPECT_EQ(GapCount("damaged") > 0, more > 0);
  }
}

TEST_F(Limits, FalseHeadersDoNotHaveTheSameBytesReadOverAndOver) {
  const std::string header = ChunkOf(std::string(4 << 20, 'x'), 0).substr(0, kChunkHeaderSize);
  scratch.Write("weft.data", EncodeFileHeader() + Repeated(header + "x", 170'000));
  EXPECT_THAT(Gaps(), HasSubstr("incomplete"));
}

TEST_F(Limits, DefinitionsCannotFillTheMemory) {
  ByteWriter arguments;
  arguments.Append("\x02\x07\x00"sv);
  arguments.Varint(30 << 20);
  arguments.Append(std::string(30 << 20, '\0'));
  for (const std::string& chunks : {
           ChunkOf(Section::kFrames, Repeated("\x02\x00\x00"sv, 10 << 20)),
           Repeated(ChunkOf(Section::kStacks, Repeated("\x00\x00\x00"sv, 1 << 20)), 100),
           ChunkOf(Section::kProcesses, arguments.bytes()),
           Repeated(ChunkOf(std::string(16 << 20, 'x')), 1000),
           ChunkOf(Section::kGaps, Repeated("\x00\x01k\x01\x00\x00\x00"sv, 300'000)) +
               ChunkOf(Section::kMendedGaps, Repeated("\x00\x00\x00"sv, 300'000)),
       }) {
    scratch.Write("weft.data", EncodeFileHeader() + chunks);
    for (const char* command : {"report", "symbolize"}) {
      ExpectOneMessage(Weft({command}), 1, "the limit for a file of its size", "record it again");
    }
  }
}

TEST_F(Limits, AStoredStackHasAGreatestDepth) {
  // Each row's caller is the row before.
  const auto write = [&](size_t depth) {
    const std::string rows = std::string("\x04\x02\x00"sv) + Repeated("\x02\x01\x00"sv, depth - 1);
    scratch.Write("weft.data", EncodeFileHeader() + ChunkOf(Section::kStacks, rows));
  };
  write(131'072);
  EXPECT_EQ(Weft({"info"}).status, 0);
  write(131'073);
  ExpectOneMessage(Weft({"info"}), 1, "more than 131,072 frames", "record it again");
}

TEST_F(Limits, ADeeperChainInTextIsCutAndEveryCommandCopes) {
  scratch.Write("text", "a 7 1.000001: 1 cycles:\n" +
                            Repeated("\t4010 f+0x1 (/a)\n\t4020 g+0x1 (/a)\n", 40'000));
  ASSERT_EQ(Weft({"import", "text"}).status, 0);
  EXPECT_THAT(Gaps(), HasSubstr("stacks with over 65536 frames"));
  for (const Argv& command : std::vector<Argv>{{"report"},
                                               {"report", "--tree"},
                                               {"report", "--tree", "--json"},
                                               {"report", "--callers", "f"},
                                               {"script"},
                                               {"view", "-o", "page.html"},
                                               {"diff", "text", "text", "-o", "page.html"}}) {
    EXPECT_EQ(Weft(command).status, 0) << ::testing::PrintToString(command);
  }
  for (const char* format : {"folded", "svg", "pprof", "perfetto", "chrome", "ctf"}) {
    EXPECT_EQ(Weft({"export", "--format", format, "-o", format}).status, 0) << format;
  }
}

TEST_F(Limits, ALongLineIsAGapAndIsNeverHeld) {
  const std::string line = "a 7 1.000001: 1 cycles: 4010 f+0x1 (/a)";
  scratch.Write("head", Repeated(line + "\n", 200) + line);
  const Outcome outcome =
      Run({"sh", "-c", "(cat head; head -c 600M /dev/zero; echo; cat head) | $0 import -", weft});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(Info()["counts"]["samples"], 401);
  EXPECT_EQ(GapCount("unread_lines"), 1);
}

TEST_F(Limits, CompressedRecordsOfPerfAreCutOff) {
  PerfWriter writer = PerfDataOf("/no/app");
  const std::string start = std::exchange(writer.data, "");
  writer.Sample(1, getpid(), kCodeAt);
  const std::string million = writer.Record(81, 0, Packed(Repeated(writer.data, 1'000'000)));
  writer.data = start + Repeated(million, 1000);
  scratch.Write("weft.data", writer.AsFile());
  const Json info = Info();
  EXPECT_GT(info["counts"]["samples"], 1 << 18);
  EXPECT_LT(info["counts"]["samples"], 1'000'000);
  EXPECT_THAT(info["gaps"].dump(), HasSubstr("past the limit on how many records"));
}

TEST_F(Limits, AWindowOfMoreThan128MibIsDamage) {
  for (const int bits : {27, 28}) {
    PerfWriter writer = PerfDataOf("/no/app");
    const std::string start = std::exchange(writer.data, "");
    writer.Sample(1, getpid(), kCodeAt);
    // A frame that states its window and no size, with the sample as its last block, unpacked.
    const std::string frame = std::string("\x28\xb5\x2f\xfd\x00"sv) +
                              static_cast<char>((bits - 10) << 3) +
                              writer.Number((writer.data.size() << 3) | 1).substr(0, 3);
    writer.Add(81, 0, frame + std::exchange(writer.data, start));
    scratch.Write("weft.data", writer.AsFile());
    EXPECT_EQ(Info()["counts"]["samples"], bits == 27 ? 1 : 0);
    EXPECT_EQ(GapCount("damaged") > 0, bits > 27);
  }
}

TEST_F(Limits, SectionsOfAProgramAreNotUnpackedWithoutEnd) {
  Workload("probed_values");
  Shell(
      "truncate -s 80M zeros; xz -0 -k zeros; objcopy --update-section .debug_str=zeros "
      "bin/probed_values large");
  for (const char* making :
       {"--compress-debug-sections=zlib large", "--compress-debug-sections=zlib-gnu large",
        "--compress-debug-sections=zstd large",
        "--strip-all --add-section .gnu_debugdata=zeros.xz large"}) {
    Shell(fmt::format("objcopy {} program", making));
    SampleProgram("program");
    EXPECT_THAT(Gaps(), HasSubstr("refusals to unpack sections of")) << making;
  }
  Shell("objcopy --compress-debug-sections=zstd bin/probed_values program");
  SampleProgram("program");
  EXPECT_THAT(Gaps(), Not(HasSubstr("refusals")));
  EXPECT_GT(Folded().With(";choose;clamp"), 0);
}

}  // namespace
}  // namespace weft::testing
