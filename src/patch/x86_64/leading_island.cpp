#include "patch/x86_64/leading_island.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/bytes.h"

namespace weft::patch {
namespace {

// The addresses of the 32-bit numbers that say where an unwind entry starts.
struct StartFields {
  uint64_t in_entry = 0;  // the entry's length comes next
  uint64_t in_index = 0;
};

int32_t NumberAt(const ElfFile& elf, uint64_t address) {
  return ByteCursor(elf.BytesAt(address, sizeof(int32_t))).Fixed<int32_t>();
}

const ElfSection* FindConstantSection(const ElfFile& elf, std::string_view name) {
  const ElfSection* section = elf.FindSection(name);
  return section != nullptr && (section->header.sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC
             ? section
             : nullptr;
}

std::optional<uint64_t> FindRowOfIndex(const ElfFile& elf, uint64_t start) {
  constexpr std::array<uint8_t, 4> kUsualHeader = {
      1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4};
  const ElfSection* index = FindConstantSection(elf, ".eh_frame_hdr");
  if (index == nullptr) return std::nullopt;
  const uint64_t base = index->header.sh_addr;
  EncodedCursor in(elf.BytesAt(base, index->header.sh_size), base);
  if (in.Fixed<std::array<uint8_t, 4>>() != kUsualHeader) return std::nullopt;
  in.Take(2 * sizeof(int32_t));  // where the entries are, and their count
  while (in.rest().size() >= 2 * sizeof(int32_t)) {
    const uint64_t row = in.address();
    if (base + in.Fixed<std::array<int32_t, 2>>().front() == start) return row;
  }
  return std::nullopt;
}

// Only for tables in the form that every linker writes.
std::optional<StartFields> FindStartFields(const FragmentMap& map, const Fragment& range) {
  constexpr uint64_t kFieldsBeforeInstructions = 9;  // start, length, and no augmentation
  const ElfFile& elf = map.elf();
  const FrameEntry& entry = map.frame().entries[range.entry];
  const ElfSection* frames = FindConstantSection(elf, ".eh_frame");
  if (frames == nullptr || entry.lsda != 0 ||
      map.frame().commons[entry.common].address_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
    return std::nullopt;
  }
  const uint64_t field = frames->header.sh_addr - kFieldsBeforeInstructions +
                         (entry.instructions.data() - elf.RawContents(*frames).data());
  const std::optional<uint64_t> row = FindRowOfIndex(elf, range.start);
  if (!row || field + NumberAt(elf, field) != range.start ||
      range.start + NumberAt(elf, field + sizeof(int32_t)) != range.end) {
    return std::nullopt;
  }
  return StartFields{field, *row};
}

bool IsInitializer(const Layout& layout, uint64_t address) {
  const ElfSection* array = layout.map().elf().FindSection(".init_array");
  return array != nullptr &&
         std::ranges::any_of(layout.PointersTo(address, address + 1),
                             [&](const StoredPointer& to) { return array->Contains(to.slot); });
}

// The padding that ends the code, or else that before a last function which is known to have no
// frame: one that the loader calls and that only jumps, as crtbegin's frame_dummy does.
std::optional<uint64_t> FindLastPadding(const Layout& layout, std::span<const Instruction> code,
                                        uint64_t& initializer) {
  size_t end = code.size();
  const auto skip_padding = [&] {
    const uint64_t limit = code[end - 1].end();
    while (end > 0 && code[end - 1].is_filler) --end;
    // Padding at the very start is the previous function's.
    return end > 0 && !code[end - 1].FallsThrough() && limit - code[end - 1].end() >= kJumpSize;
  };
  if (skip_padding()) return code[end].address;
  if (end < 2 || code[end - 1].flow != Flow::kJump) return std::nullopt;
  --end;
  if (code[end - 1].is_branch_mark) --end;
  initializer = code[end].address;
  if (end == 0 || !IsInitializer(layout, initializer) || !skip_padding()) return std::nullopt;
  return code[end].address;
}

// Every address in the fragment, from `start` on, that something may refer to.
std::vector<uint64_t> FindWaysIn(Layout& layout, uint32_t fragment, uint64_t start,
                                 std::span<const Instruction> code, uint64_t initializer) {
  const uint64_t end = code.back().end();
  std::vector<uint64_t> targets;
  for (const Instruction& instruction : code) {
    if (instruction.field_size != 0) targets.push_back(instruction.target);
  }
  References& references = layout.references();
  std::vector<Reference> outside(references.To(fragment).begin(), references.To(fragment).end());
  references.AddShortJumps(fragment, end, outside);
  for (const Reference& reference : outside) {
    if (reference.target >= start && references.IsReal(reference)) {
      targets.push_back(reference.target);
    }
  }
  for (const StoredPointer& pointer : layout.PointersTo(start, end)) {
    if (pointer.target != initializer) targets.push_back(pointer.target);
  }
  for (const Symbol& symbol : layout.SymbolsIn(fragment)) {
    if (symbol.start != initializer) targets.push_back(symbol.start);
  }
  std::erase_if(targets, [&](uint64_t target) { return target < start || target >= end; });
  return targets;
}

void AddWrite(const ElfFile& elf, uint64_t address, std::string_view bytes, uint32_t distance_end,
              StubImage& image) {
  image.writes.push_back({address, static_cast<uint32_t>(image.before.size()),
                          static_cast<uint32_t>(bytes.size()), distance_end});
  image.before.append(elf.BytesAt(address, bytes.size()));
  image.before.resize(image.after.append(bytes).size());
}

void AddToNumber(const ElfFile& elf, uint64_t address, uint32_t amount, StubImage& image) {
  ByteWriter number;
  number.Fixed<uint32_t>(NumberAt(elf, address) + amount);
  AddWrite(elf, address, number.bytes(), /*distance_end=*/0, image);
}

}  // namespace

std::optional<uint64_t> FindLeadingIsland(Layout& layout, const Body& body) {
  const FragmentMap& map = layout.map();
  // Further rows would be displaced, as they count from the entry's start.
  if (body.rows.size() != 1 || !IsFrameless(body.rows.front().shape)) return std::nullopt;
  const uint32_t fragment = map.FragmentAt(body.address - 1);
  if (fragment == kNoIndex || map.fragments()[fragment].has_entry()) return std::nullopt;
  std::vector<Instruction> code;
  if (!ForEachInstruction(map, map.fragments()[fragment],
                          [&](const Instruction& instruction) { code.push_back(instruction); })) {
    return std::nullopt;
  }
  uint64_t initializer = 0;
  const std::optional<uint64_t> island = FindLastPadding(layout, code, initializer);
  if (!island || !FindWaysIn(layout, fragment, *island, code, initializer).empty() ||
      !FindStartFields(map, body.parts.front().range)) {
    return std::nullopt;
  }
  return island;
}

void WriteLeadingIsland(const FragmentMap& map, const Body& body, const Island& island,
                        StubImage& image) {
  const std::optional<StartFields> fields = FindStartFields(map, body.parts.front().range);
  if (!fields) return;
  ByteWriter jump;
  jump.Fixed<uint8_t>(0xe9);
  jump.Fixed<uint32_t>(island.stub_offset - island.address - kJumpSize);
  AddWrite(map.elf(), island.address, jump.bytes(), kJumpSize, image);

  const uint32_t growth = body.address - island.address;
  AddToNumber(map.elf(), fields->in_index, -growth, image);
  AddToNumber(map.elf(), fields->in_entry, -growth, image);
  AddToNumber(map.elf(), fields->in_entry + sizeof(int32_t), growth, image);
}

}  // namespace weft::patch
