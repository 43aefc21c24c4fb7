#include "marker/marker.h"

#include <gmock/gmock.h>

#include <random>

#include "base/bytes.h"
#include "base/files.h"
#include "marker/marker_format.h"
#include "marker/usdt_arguments.h"
#include "unit/property.h"

namespace weft::testing {
namespace {

std::string TypeAndSize(FieldType type, int size) {
  static constexpr std::array<std::string_view, 5> kNames = {"unsigned", "signed", "float",
                                                             "string", "pointer"};
  return fmt::format("{}{}", kNames.at(static_cast<size_t>(type)), size);
}

std::string FieldsOfFormat(std::string_view text) {
  const Result<MarkerFormat> format = ParseMarkerFormat(text);
  if (!format.ok()) return Message(format.status());
  std::vector<std::string> fields;
  for (const FormatField& field : format->fields) {
    fields.push_back(fmt::format("{}:{}", field.name, TypeAndSize(field.type, field.size)));
  }
  return fmt::format("{}", fmt::join(fields, " "));
}

TEST(MarkerFormats, GiveTypes) {
  EXPECT_EQ(FieldsOfFormat(""), "");
  EXPECT_EQ(FieldsOfFormat("100%% done, a=%%d"), "");
  EXPECT_EQ(FieldsOfFormat("a=%hhd b=%hi c=%+5d d=%ld e=%lld f=%zd g=%jd h=%td"),
            "a:signed1 b:signed2 c:signed4 d:signed8 e:signed8 f:signed8 g:signed8 h:signed8");
  EXPECT_EQ(FieldsOfFormat("a=%#08x b=%lo c=%'zu d=%c e=%lc"),
            "a:unsigned4 b:unsigned8 c:unsigned8 d:unsigned1 e:unsigned4");
  EXPECT_EQ(FieldsOfFormat("a=%-8.3f b=%lG c=%a d=%-9s e=%p"),
            "a:float8 b:float8 c:float8 d:string8 e:pointer8");
}

TEST(MarkerFormats, GiveNamesThatAreUnique) {
  EXPECT_EQ(FieldsOfFormat("got id: %d, x = %d;at=0x%d s=\"%d\" http.max-age=%d größe=%d"),
            "id:signed4 x:signed4 at:signed4 s:signed4 http.max-age:signed4 größe:signed4");
  EXPECT_EQ(FieldsOfFormat("took %d ms, size=%dx%d =%d"),
            "arg0:signed4 size:signed4 arg2:signed4 arg3:signed4");
  EXPECT_EQ(FieldsOfFormat("a=%d a=%d a_2=%d %d arg3=%d"),
            "a:signed4 a_3:signed4 a_2:signed4 arg3_2:signed4 arg3:signed4");
}

TEST(MarkerFormats, CountStarsAndBoundStrings) {
  const MarkerFormat format = *ParseMarkerFormat("%*.*f %.*s %.8s %.s %.256s %.99999999999s %.3d");
  EXPECT_EQ(format.arguments, 10);
  std::vector<std::tuple<int, bool, int, bool>> fields;
  fields.reserve(format.fields.size());
  for (const FormatField& f : format.fields) {
    fields.emplace_back(f.argument, f.is_counted, f.longest, f.has_precision);
  }
  EXPECT_EQ(fields, (decltype(fields){{2, false, 256, false},
                                      {4, true, 256, false},
                                      {5, false, 8, true},
                                      {6, false, 0, true},
                                      {7, false, 256, true},
                                      {8, false, 256, false},
                                      {9, false, 256, false}}));
}

TEST(MarkerFormats, AreRefusedByTheConversionsName) {
  for (const std::string conversion : {"%n", "%Lf", "%ls", "%m", "%1$", "%hhhd", "%hp", "%y"}) {
    EXPECT_EQ(FieldsOfFormat("a=%d b=" + conversion + "d"),
              "its format has " + conversion + ", which weft does not record");
  }
  EXPECT_EQ(FieldsOfFormat("a=%5l"), "its format ends within a conversion");
  EXPECT_EQ(FieldsOfFormat("%*d%*d%*d%*d%*d%*d%d"), "its format has more than 12 values");
}

Result<std::vector<UsdtArgument>> ParseWithTable(std::string_view text, uint16_t machine) {
  return ParseUsdtArguments(text, machine, [](std::string_view name) {
    return name == "table.0" ? std::optional<uint64_t>(1000) : std::nullopt;
  });
}

// Registers are shown by their DWARF numbers.
std::string UsdtOperands(std::string_view text, uint16_t machine = EM_X86_64) {
  const auto arguments = ParseWithTable(text, machine);
  if (!arguments.ok()) return Message(arguments.status());
  std::vector<std::string> shown;
  for (const auto& [type, o] : *arguments) {
    std::string place = o.in_module ? "module+" : "";
    if (o.base != Operand::kNoRegister) place += fmt::format("r{}+", o.base);
    if (o.index != Operand::kNoRegister) place += fmt::format("r{}*{}+", o.index, o.scale);
    place += std::to_string(o.number + o.skipped_bytes);
    shown.push_back(TypeAndSize(type, o.size) +
                    (o.kind == Operand::Kind::kMemory ? "[" + place + "]" : "=" + place));
  }
  return fmt::format("{}", fmt::join(shown, " "));
}

TEST(UsdtArguments, OfX86) {
  EXPECT_EQ(UsdtOperands(""), "");
  EXPECT_EQ(UsdtOperands("8@%rdx -4@%ebx 2@%r9w -1@%sil 1@%ch 4@%r15 %esp"),
            "unsigned8=r1+0 signed4=r3+0 unsigned2=r9+0 signed1=r4+0 unsigned1=r2+1 "
            "unsigned4=r15+0 signed4=r7+0");
  EXPECT_EQ(UsdtOperands("8f@%xmm0 -4f@%xmm15 4f@%eax"), "float8=r17+0 float4=r32+0 float4=r0+0");
  EXPECT_EQ(UsdtOperands("-4@$-5 8@$0x10 8@$010 8@$18446744073709551615"),
            "signed4=-5 unsigned8=16 unsigned8=8 unsigned8=-1");
  EXPECT_EQ(UsdtOperands("8@(%rax) 8@-80(%rbx) 4@8(%rsp, %rcx, 4) 1@(%rdi,%rsi) 8@16(,%rax,8)"),
            "unsigned8[r0+0] unsigned8[r3+-80] unsigned4[r7+r2*4+8] unsigned1[r5+r4*1+0] "
            "unsigned8[r0*8+16]");
  EXPECT_EQ(UsdtOperands("8@table.0(%rip) 8@16+table.0(%rip) 8@table.0-8 8@table.0(,%rax,8)"),
            "unsigned8[module+1000] unsigned8[module+1016] unsigned8[module+992] "
            "unsigned8[module+r0*8+1000]");
}

TEST(UsdtArguments, OfAArch64) {
  EXPECT_EQ(
      UsdtOperands("8@x0 -4@w30 8@sp -4@-7 8@xzr 8@[sp, 16] 4@[x1] 8@[x1, x2] 8f@v3", EM_AARCH64),
      "unsigned8=r0+0 signed4=r30+0 unsigned8=r31+0 signed4=-7 unsigned8=0 "
      "unsigned8[r31+16] unsigned4[r1+0] unsigned8[r1+r2*1+0] float8=r67+0");
  EXPECT_FALSE(ParseWithTable("8@x31", EM_AARCH64).ok());
  EXPECT_FALSE(ParseWithTable("8@[x0, x1, lsl 3]", EM_AARCH64).ok());
}

TEST(UsdtArguments, ThatCouldGiveAWrongValueAreRefused) {
  for (const std::string text : {"8@%fs:40",
                                 "8@%fs:x@tpoff",
                                 "8@other(%rip)",
                                 "8@8(%rip)",
                                 "8@x@GOTPCREL(%rip)",
                                 "8@5",
                                 "8@$table.0",
                                 "8@rax",
                                 "8@%eax",
                                 "8@(%eax)",
                                 "8@(%rax,%rbx,3)",
                                 "8@(%rax",
                                 "8@()",
                                 "8@%",
                                 "8@",
                                 "3@%eax",
                                 "16f@%xmm0",
                                 "2f@%ax",
                                 "8@%xmm16",
                                 "8@-table.0(%rip)",
                                 "8@table.0+table.0"}) {
    EXPECT_THAT(UsdtOperands("8@%rax " + text),
                ::testing::StartsWith("its argument " + text + " "));
  }
}

TEST(UsdtArguments, AndFormatsOfAnyTextStayWithinBounds) {
  const auto pieces = rc::gen::element<std::string>("%", "8", "-", "@", "f", "(", ")", "[", "]",
                                                    ",", " ", "$", "*", ".", "s", "d", "l", "=",
                                                    "+", "%rax", "x1", "table.0", "8@", "a=%d");
  CheckProperty([&] {
    const std::string text =
        fmt::format("{}", fmt::join(*rc::gen::container<std::vector<std::string>>(pieces), ""));
    for (size_t size = 0; size <= text.size(); ++size) {
      const std::string_view start = std::string_view(text).substr(0, size);
      const Result<MarkerFormat> format = ParseMarkerFormat(start);
      if (format.ok()) RC_ASSERT(format->fields.size() <= format->arguments);
      for (const uint16_t machine : {EM_X86_64, EM_AARCH64}) {
        const auto arguments = ParseWithTable(start, machine);
        if (arguments.ok()) RC_ASSERT(arguments->size() <= kMostMarkerValues);
      }
    }
  });
}

// A copy of a frozen program, to be damaged.
class MarkedImage {
 public:
  explicit MarkedImage(const std::string& cpu = "x86_64")
      : bytes_(*ReadFile(WEFT_SOURCE_DIR "/tests/fixtures/v1-markers-" + cpu)) {}

  GElf_Shdr Section(std::string_view name) const { return Open()->FindSection(name)->header; }

  template <typename T>
  void Set(std::string_view section, size_t offset, T value) {
    std::memcpy(&bytes_.at(Section(section).sh_offset + offset), &value, sizeof value);
  }
  void Replace(std::string_view before, std::string_view after) {
    bytes_.replace(bytes_.find(before), before.size(), after);
  }

  std::vector<MarkerSite> Sites() const { return ReadMarkerSites(*Open()); }

 private:
  std::unique_ptr<ElfFile> Open() const {
    return ElfFile::Open(OpenFile::Adopt(MemoryFile(bytes_)));
  }

  std::string bytes_;
};

MarkerSite SiteNamed(const MarkedImage& image, std::string_view name) {
  for (const MarkerSite& site : image.Sites()) {
    if (site.name == name) return site;
  }
  return {.refusal = "it is absent"};
}

TEST(MarkerNotes, OfVersion1AreFrozen) {
  for (const std::string cpu : {"x86_64", "aarch64"}) {
    std::vector<MarkerSite> sites = MarkedImage(cpu).Sites();
    EXPECT_TRUE(std::ranges::is_sorted(sites, {}, &MarkerSite::address));
    std::ranges::sort(sites, {}, &MarkerSite::line);
    std::string text;
    for (const MarkerSite& site : sites) {
      text += fmt::format("{} {} {}:{} \"{}\"{}", site.name,
                          kMarkerRoleNames[static_cast<size_t>(site.role)], site.file, site.line,
                          site.format, site.refusal);
      for (const MarkerValue& value : site.values) {
        text += fmt::format(" {}:{}", value.name, TypeAndSize(value.type, value.operand.size));
      }
      text += "\n";
    }
    EXPECT_EQ(text, *ReadFile(WEFT_SOURCE_DIR "/tests/fixtures/v1-markers.txt")) << cpu;
  }
}

// The first note of each section is that of the span's beginning.
MarkerSite FirstNotesSite(const MarkedImage& image) {
  for (const MarkerSite& site : image.Sites()) {
    if (site.role == MarkerRole::kBegin || site.name == "v1:span__begin") return site;
  }
  return {.refusal = "it is absent"};
}

constexpr size_t kNoteType = 8;
constexpr size_t kNoteAddress = 20;
constexpr size_t kUsdtBase = 28;
constexpr size_t kUsdtSemaphore = 36;
constexpr size_t kWeftFormat = 28;
constexpr size_t kWeftRole = 48;

TEST(MarkerNotes, OfALaterVersionOrRoleLeaveAPlainProbe) {
  for (const size_t offset : {kNoteType, kWeftRole}) {
    MarkedImage image;
    image.Set<uint8_t>(".note.weft", offset, 9);
    const MarkerSite site = FirstNotesSite(image);
    EXPECT_TRUE(site.is_foreign);
    EXPECT_EQ(site.name, "v1:span__begin");
    EXPECT_EQ(site.refusal, "");
    EXPECT_FALSE(SiteNamed(image, "v1:values").is_foreign);
  }
}

TEST(MarkerNotes, FollowTheirBaseSectionIfThatHasMoved) {
  MarkedImage image;
  const MarkerSite before = FirstNotesSite(image);
  constexpr uint64_t kMoved = 0x100000;
  image.Set(".note.stapsdt", kNoteAddress, before.address + kMoved);
  image.Set(".note.stapsdt", kUsdtBase, image.Section(".stapsdt.base").sh_addr + kMoved);
  image.Set(".note.stapsdt", kUsdtSemaphore, before.semaphore + kMoved);
  const MarkerSite after = FirstNotesSite(image);
  EXPECT_EQ(after.address, before.address);
  EXPECT_EQ(after.semaphore, before.semaphore);
  EXPECT_EQ(after.refusal, "");
}

TEST(MarkerNotes, ThatPointAstrayAreRefused) {
  const MarkerSite good = FirstNotesSite(MarkedImage());
  const auto refusal = [](std::string_view section, size_t offset, uint64_t value) {
    MarkedImage image;
    image.Set(section, offset, value);
    return FirstNotesSite(image).refusal;
  };
  EXPECT_EQ(refusal(".note.stapsdt", kNoteAddress, good.address + 1),
            "its note does not point at a no-op instruction");
  EXPECT_EQ(refusal(".note.stapsdt", kNoteAddress, 0), "it is absent");
  EXPECT_EQ(refusal(".note.stapsdt", kUsdtSemaphore, good.address),
            "its semaphore is not in writable data");
  EXPECT_THAT(refusal(".note.weft", kWeftFormat, UINT64_MAX),
              ::testing::HasSubstr("not in the file"));
}

TEST(MarkerNotes, WhoseFormatDoesNotFitTheValuesAreRefused) {
  const auto refusal = [](std::string_view before, std::string_view after) {
    MarkedImage image;
    image.Replace(before, after);
    return SiteNamed(image, "v1:values").refusal;
  };
  EXPECT_EQ(refusal("i=%d", "i=%s"), "its value i is not of the type that its format gives");
  EXPECT_EQ(refusal("f=%f", "f=%d"), "its value f is not of the type that its format gives");
  EXPECT_EQ(refusal("u=%lu", "u=%lf"), "its value u is not of the type that its format gives");
  EXPECT_EQ(refusal("p=%p", "p=%%"), "its format and its values differ in number: 4 against 5");
}

TEST(MarkerNotes, DamagedAtRandomGiveOnlySitesAtNops) {
  std::vector<uint64_t> nops;
  for (const MarkerSite& site : MarkedImage().Sites()) nops.push_back(site.address);
  std::mt19937 random(1);
  int usable = 0;
  for (int round = 0; round < 1000; ++round) {
    MarkedImage image;
    for (const char* section : {".note.stapsdt", ".note.weft"}) {
      image.Set<uint8_t>(section, random() % image.Section(section).sh_size, random());
    }
    for (const MarkerSite& site : image.Sites()) {
      if (!site.refusal.empty() || site.is_foreign) continue;
      EXPECT_THAT(nops, ::testing::Contains(site.address));
      ++usable;
    }
  }
  EXPECT_GT(usable, 1000);
  EXPECT_LT(usable, 4000);
}

}  // namespace
}  // namespace weft::testing
