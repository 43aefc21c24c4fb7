#include "binary/function_ranges.h"

#include <absl/container/flat_hash_map.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

#include "base/bytes.h"

namespace weft {
namespace {

std::string_view View(const uint8_t* start, const uint8_t* end) {
  return {reinterpret_cast<const char*>(start), static_cast<size_t>(end - start)};
}

uint64_t ReadEncoded(ByteCursor& in, uint8_t encoding, bool is_64_bit) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr: return is_64_bit ? in.Fixed<uint64_t>() : in.Fixed<uint32_t>();
    case DW_EH_PE_uleb128: return in.Varint();
    case DW_EH_PE_udata2: return in.Fixed<uint16_t>();
    case DW_EH_PE_udata4: return in.Fixed<uint32_t>();
    case DW_EH_PE_sdata2: return static_cast<uint64_t>(in.Fixed<int16_t>());
    case DW_EH_PE_sdata4: return static_cast<uint64_t>(in.Fixed<int32_t>());
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return in.Fixed<uint64_t>();
    default: in.Fail(); return 0;
  }
}

// How the FDEs of this CIE encode their addresses.
uint8_t AddressEncoding(const Dwarf_CIE& cie, bool is_64_bit) {
  ByteCursor data(View(cie.augmentation_data, cie.augmentation_data + cie.augmentation_data_size));
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter == 'R') return data.Fixed<uint8_t>();
    if (letter == 'L') data.Take(1);
    if (letter == 'P') ReadEncoded(data, data.Fixed<uint8_t>(), is_64_bit);
  }
  return DW_EH_PE_absptr;
}

}  // namespace

std::vector<FunctionRange> ReadFunctionRanges(const ElfFile& elf) {
  std::vector<FunctionRange> ranges;
  const ElfSection* section = elf.FindSection(".eh_frame");
  Elf_Data* data = section == nullptr ? nullptr : elf_rawdata(section->handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return ranges;
  const unsigned char* ident = elf.header().e_ident;
  const bool is_64_bit = ident[EI_CLASS] == ELFCLASS64;

  absl::flat_hash_map<Dwarf_Off, uint8_t> encodings;
  Dwarf_CFI_Entry entry;
  Dwarf_Off next = 0;
  for (Dwarf_Off at = 0; dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0; at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = AddressEncoding(entry.cie, is_64_bit);
      continue;
    }
    const uint8_t encoding = encodings[entry.fde.CIE_pointer];
    ByteCursor in(View(entry.fde.start, entry.fde.end));
    uint64_t start = ReadEncoded(in, encoding, is_64_bit);
    if ((encoding & 0x70) == DW_EH_PE_pcrel) {
      start += section->header.sh_addr + (entry.fde.start - static_cast<uint8_t*>(data->d_buf));
    }
    const uint64_t size = ReadEncoded(in, encoding, is_64_bit);
    if (in.ok() && size > 0) ranges.push_back({start, start + size});
  }
  std::ranges::sort(ranges, {}, &FunctionRange::start);
  return ranges;
}

const FunctionRange* RangeAtOrBefore(const std::vector<FunctionRange>& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &FunctionRange::start);
  return after == ranges.begin() ? nullptr : &after[-1];
}

}  // namespace weft
