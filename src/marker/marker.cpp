#include "marker/marker.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "binary/data_symbols.h"
#include "marker/marker_format.h"
#include "marker/notes.h"
#include "marker/usdt_arguments.h"

namespace weft {
namespace {

// What <weft/mark.h> adds to the name of the USDT probe, for each role.
constexpr std::array<std::string_view, 4> kRoleSuffixes = {"", "__begin", "__end", ""};

std::string_view ConversionFor(FieldType type) {
  if (type == FieldType::kFloat) return "%g";
  return type == FieldType::kSigned ? "%ld" : "%lu";
}

// `kind` is the letter for an argument's type in the source.
bool KindFits(char kind, FieldType type) {
  if (type == FieldType::kFloat) return kind == 'f';
  if (type == FieldType::kString) return kind == 'p';
  return kind == 'i' || kind == 'u' || kind == 'p';
}

std::string CounterFormat(std::string_view kinds) {
  if (kinds == "f") return "value=%g";
  return kinds == "i" ? "value=%ld" : "value=%lu";
}

// As `p->id` is, which the program itself does not read for the probe.
bool MayBeWild(const Operand& operand, uint16_t machine) {
  const uint8_t stack_pointer = machine == EM_X86_64 ? 7 : 31;
  const bool is_fixed = operand.in_module || operand.base == stack_pointer;
  return operand.kind == Operand::Kind::kMemory &&
         (!is_fixed || operand.index != Operand::kNoRegister);
}

void AddForeignValues(MarkerSite& site, const std::vector<UsdtArgument>& arguments,
                      uint16_t machine) {
  for (const auto& [type, operand] : arguments) {
    std::string name = fmt::format("arg{}", site.values.size());
    site.format +=
        fmt::format("{}{}={}", site.values.empty() ? "" : " ", name, ConversionFor(type));
    site.values.push_back({.name = std::move(name),
                           .type = type,
                           .operand = operand,
                           .may_be_wild = MayBeWild(operand, machine)});
  }
}

Result<std::vector<MarkerValue>> ValuesByFormat(std::string_view text, std::string_view kinds,
                                                const std::vector<UsdtArgument>& arguments) {
  if (kinds.size() != arguments.size()) return Failure("its two notes disagree");
  WEFT_ASSIGN(MarkerFormat format, ParseMarkerFormat(text));
  if (format.arguments != arguments.size()) {
    return Failure("its format and its values differ in number: {} against {}", format.arguments,
                   arguments.size());
  }
  std::vector<MarkerValue> values;
  for (FormatField& field : format.fields) {
    Operand operand = arguments[field.argument].operand;
    if (!KindFits(kinds[field.argument], field.type) || operand.size != 8) {
      return Failure("its value {} is not of the type that its format gives", field.name);
    }
    operand.size = field.size;
    values.push_back({.name = std::move(field.name),
                      .type = field.type,
                      .operand = operand,
                      .longest = field.longest,
                      .has_precision = field.has_precision});
    if (field.is_counted) {
      if (!KindFits(kinds[field.argument - 1], FieldType::kSigned)) {
        return Failure("its value {} has a length that is not an integer", values.back().name);
      }
      values.back().length = arguments[field.argument - 1].operand;
      values.back().length->size = 4;
    }
  }
  return values;
}

class SiteReader {
 public:
  explicit SiteReader(const ElfFile& elf)
      : elf_(elf), base_(elf.FindSection(".stapsdt.base")), symbols_(elf) {
    for (const ElfSection& section : elf.sections()) {
      if (section.name != ".note.weft") continue;
      for (const WeftNote& note : ParseWeftNotes(elf.RawContents(section))) {
        if (note.role < kRoleSuffixes.size()) weft_notes_.try_emplace(note.address, note);
      }
    }
  }

  // Nothing if the linker dropped the code and kept the note.
  std::optional<MarkerSite> Read(const UsdtNote& probe) {
    const uint64_t shift = ShiftSinceLinking(probe);
    MarkerSite site{.name = fmt::format("{}:{}", probe.provider, probe.name),
                    .address = probe.address + shift,
                    .semaphore = probe.semaphore == 0 ? 0 : probe.semaphore + shift};
    if (elf_.CodeSectionAt(site.address) == nullptr) return std::nullopt;
    const auto own = weft_notes_.find(probe.address);
    site.is_foreign = own == weft_notes_.end();
    Status status = site.is_foreign ? DescribeForeign(site, probe)
                                    : DescribeOwn(site, probe, own->second, shift);
    status.Update(CheckPlaces(site));
    if (!status.ok()) {
      site.refusal = Message(status);
      site.values.clear();
    }
    return site;
  }

 private:
  // A tool such as prelink moves sections, and leaves the notes as they were.
  uint64_t ShiftSinceLinking(const UsdtNote& probe) const {
    if (base_ == nullptr || probe.base == 0 || base_->Contains(probe.base)) return 0;
    return base_->header.sh_addr - probe.base;
  }

  Result<std::vector<UsdtArgument>> ArgumentsOf(const UsdtNote& probe) {
    return ParseUsdtArguments(probe.arguments, elf_.header().e_machine,
                              [this](std::string_view name) { return symbols_.Find(name); });
  }

  std::optional<std::string_view> StringAt(uint64_t address) const {
    constexpr size_t kLongest = 4096;
    const std::string_view bytes = elf_.BytesAt(address, kLongest);
    const size_t end = bytes.find('\0');
    if (end == std::string_view::npos) return std::nullopt;
    return bytes.substr(0, end);
  }

  Status DescribeForeign(MarkerSite& site, const UsdtNote& probe) {
    WEFT_ASSIGN(const std::vector<UsdtArgument> arguments, ArgumentsOf(probe));
    AddForeignValues(site, arguments, elf_.header().e_machine);
    return Ok();
  }

  Status DescribeOwn(MarkerSite& site, const UsdtNote& probe, const WeftNote& note,
                     uint64_t shift) {
    site.role = static_cast<MarkerRole>(note.role);
    const std::string_view suffix = kRoleSuffixes[note.role];
    if (site.name.ends_with(suffix)) site.name.resize(site.name.size() - suffix.size());
    site.file = StringAt(note.file + shift).value_or("");
    site.line = note.line;
    const std::optional<std::string_view> format = StringAt(note.format + shift);
    if (!format) return Failure("its format is not in the file, or is longer than 4095 bytes");
    site.format = site.role == MarkerRole::kCounter ? CounterFormat(note.kinds) : *format;
    WEFT_ASSIGN(const std::vector<UsdtArgument> arguments, ArgumentsOf(probe));
    WEFT_ASSIGN(site.values, ValuesByFormat(site.format, note.kinds, arguments));
    return Ok();
  }

  bool IsAtNop(const MarkerSite& site) const {
    using std::string_view_literals::operator""sv;
    const std::string_view code = elf_.BytesAt(site.address, 5);
    if (elf_.header().e_machine == EM_AARCH64) return code.starts_with("\x1f\x20\x03\xd5");
    if (code == "\x0f\x1f\x44\0\0"sv) return true;
    return site.is_foreign && (code.starts_with("\x90") || code.starts_with("\x0f\x1f"));
  }

  // Weft will write to both, so a note must not be able to aim it at anything else.
  Status CheckPlaces(const MarkerSite& site) const {
    if (!IsAtNop(site)) return Failure("its note does not point at a no-op instruction");
    const auto holds_semaphore = [&](const ElfSection& section) {
      constexpr uint64_t kFlags = SHF_ALLOC | SHF_WRITE;
      return (section.header.sh_flags & (kFlags | SHF_TLS)) == kFlags &&
             section.Contains(site.semaphore) && section.Contains(site.semaphore + 1);
    };
    if (site.semaphore != 0 && std::ranges::none_of(elf_.sections(), holds_semaphore)) {
      return Failure("its semaphore is not in writable data");
    }
    return Ok();
  }

  const ElfFile& elf_;
  const ElfSection* base_;
  DataSymbols symbols_;
  absl::flat_hash_map<uint64_t, WeftNote> weft_notes_;
};

bool IsForKnownCpu(const GElf_Ehdr& header) {
  return header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
         (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64);
}

}  // namespace

std::vector<MarkerSite> ReadMarkerSites(const ElfFile& elf) {
  std::vector<MarkerSite> sites;
  // An object file's notes have no addresses yet.
  if (!IsForKnownCpu(elf.header()) || elf.header().e_type == ET_REL) return sites;
  SiteReader reader(elf);
  for (const ElfSection& section : elf.sections()) {
    if (section.name != ".note.stapsdt") continue;
    for (const UsdtNote& probe : ParseUsdtNotes(elf.RawContents(section))) {
      if (std::optional<MarkerSite> site = reader.Read(probe)) sites.push_back(*std::move(site));
    }
  }
  // When the linker folds identical functions, it keeps the notes of all.
  std::ranges::stable_sort(sites, {}, &MarkerSite::address);
  const auto repeats = std::ranges::unique(sites, [](const MarkerSite& a, const MarkerSite& b) {
    return a.address == b.address && a.name == b.name;
  });
  sites.erase(repeats.begin(), repeats.end());
  return sites;
}

}  // namespace weft
