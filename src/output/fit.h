// Fitting text to a terminal's columns. All of it takes Printable text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

size_t DisplayWidth(std::string_view text);

std::string PadRight(std::string text, size_t width);

// Cuts the middle out if it is too long.
std::string Elide(std::string_view text, size_t width);

// Gives up parameters and return type first, then template arguments, and only then the middle.
std::string ShortenName(std::string_view name, size_t width);

// As in 1.000000250, with at least `width` columns before the point.
void AppendSeconds(uint64_t ns, size_t width, std::string& line);

// Two columns a level. It starts over after many levels, and then says how many are left out.
std::string Indentation(size_t depth);

// Breaks at spaces; one line if there is no width.
std::vector<std::string> Wrap(std::string_view text, std::optional<size_t> width);

}  // namespace weft
