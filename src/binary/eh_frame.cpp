#include "binary/eh_frame.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>

#include <optional>

namespace weft {
namespace {

std::optional<FrameCommon> ReadCommon(EncodedCursor in) {
  FrameCommon common;
  const auto version = in.Fixed<uint8_t>();
  const std::string_view augmentation = in.Take(in.rest().find('\0'));
  in.Take(1);
  common.code_alignment = in.Varint();
  common.data_alignment = in.SignedVarint();
  common.return_register = version == 1 ? in.Fixed<uint8_t>() : in.Varint();
  common.has_augmentation_data = augmentation.starts_with('z');
  if (!common.has_augmentation_data && !augmentation.empty()) return std::nullopt;
  EncodedCursor data = in.Part(common.has_augmentation_data ? in.Varint() : 0);
  for (const char letter : augmentation) {
    if (letter == 'R') common.address_encoding = data.Fixed<uint8_t>();
    if (letter == 'L') common.lsda_encoding = data.Fixed<uint8_t>();
    if (letter == 'P') data.Pointer(data.Fixed<uint8_t>() & 0x0f);
    if (letter == 'S') common.signal_frame = true;
  }
  common.instructions = in.rest();
  return in.ok() && data.ok() ? std::optional(common) : std::nullopt;
}

std::optional<FrameEntry> ReadEntry(EncodedCursor in, const FrameCommon& common, uint32_t index) {
  FrameEntry entry{.start = in.Pointer(common.address_encoding), .common = index};
  entry.end = entry.start + in.Pointer(common.address_encoding & 0x0f);
  EncodedCursor data = in.Part(common.has_augmentation_data ? in.Varint() : 0);
  if (common.lsda_encoding != DW_EH_PE_omit) entry.lsda = data.Pointer(common.lsda_encoding);
  entry.instructions = in.rest();
  return in.ok() && data.ok() && entry.end > entry.start ? std::optional(entry) : std::nullopt;
}

}  // namespace

int64_t EncodedCursor::SignedVarint() {
  const size_t before = rest().size();
  const uint64_t value = Varint();
  const size_t bits = (before - rest().size()) * 7;
  if (bits == 0 || bits >= 64) return static_cast<int64_t>(value);
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

uint64_t EncodedCursor::Pointer(uint8_t encoding) {
  const uint64_t place = address();
  uint64_t value = 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr: value = is_64_bit_ ? Fixed<uint64_t>() : Fixed<uint32_t>(); break;
    case DW_EH_PE_uleb128: value = Varint(); break;
    case DW_EH_PE_sleb128: value = SignedVarint(); break;
    case DW_EH_PE_udata2: value = Fixed<uint16_t>(); break;
    case DW_EH_PE_udata4: value = Fixed<uint32_t>(); break;
    case DW_EH_PE_sdata2: value = static_cast<uint64_t>(Fixed<int16_t>()); break;
    case DW_EH_PE_sdata4: value = static_cast<uint64_t>(Fixed<int32_t>()); break;
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: value = Fixed<uint64_t>(); break;
    default: Fail();
  }
  if ((encoding & 0x70) > DW_EH_PE_pcrel) Fail();
  return value != 0 && (encoding & 0x70) == DW_EH_PE_pcrel ? value + place : value;
}

EncodedCursor EncodedCursor::Part(uint64_t size) {
  const uint64_t start = address();
  return {Take(size), start, is_64_bit_};
}

EhFrame ReadEhFrame(const ElfFile& elf) {
  EhFrame frame;
  const ElfSection* section = elf.FindSection(".eh_frame");
  if (section == nullptr) return frame;
  EncodedCursor in(elf.RawContents(*section), section->header.sh_addr,
                   elf.header().e_ident[EI_CLASS] == ELFCLASS64);
  constexpr size_t kTypicalEntrySize = 32;
  frame.entries.reserve(in.rest().size() / kTypicalEntrySize);
  absl::flat_hash_map<uint64_t, uint32_t> common_at;
  while (!in.empty()) {
    const uint64_t start = in.address();
    uint64_t length = in.Fixed<uint32_t>();
    if (length == UINT32_MAX) length = in.Fixed<uint64_t>();
    EncodedCursor record = in.Part(length);
    const uint64_t link_address = record.address();
    const auto link = record.Fixed<uint32_t>();
    if (link == 0) {
      if (const std::optional<FrameCommon> common = ReadCommon(record)) {
        common_at[start] = frame.commons.size();
        frame.commons.push_back(*common);
      }
    } else if (const auto found = common_at.find(link_address - link); found != common_at.end()) {
      if (const auto entry = ReadEntry(record, frame.commons[found->second], found->second)) {
        frame.entries.push_back(*entry);
      }
    }
  }
  return frame;
}

bool ReadLandingPads(const ElfFile& elf, const FrameEntry& entry, std::vector<uint64_t>& pads) {
  if (entry.lsda == 0) return true;
  EncodedCursor in(elf.BytesAt(entry.lsda, SIZE_MAX), entry.lsda);
  const auto base_encoding = in.Fixed<uint8_t>();
  const uint64_t base = base_encoding == DW_EH_PE_omit ? entry.start : in.Pointer(base_encoding);
  if (in.Fixed<uint8_t>() != DW_EH_PE_omit) in.Varint();  // where the types are
  const auto encoding = in.Fixed<uint8_t>();
  EncodedCursor call_sites = in.Part(in.Varint());
  while (!call_sites.empty()) {
    const uint64_t start = call_sites.Pointer(encoding);
    const uint64_t size = call_sites.Pointer(encoding);
    // clang lets the table of a split function's first part run on over those of the others.
    if (start + size > entry.end - entry.start) break;
    if (const uint64_t pad = call_sites.Pointer(encoding); pad != 0) pads.push_back(base + pad);
    call_sites.Varint();  // the action
  }
  return in.ok() && call_sites.ok();
}

}  // namespace weft
