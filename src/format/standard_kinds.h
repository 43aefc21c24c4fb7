// The kinds of event that readers know by their type, apart from samples and calls.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/event.h"

namespace weft {

inline constexpr std::string_view kMarkerType = "marker";

// A counter's one field is its level from then on.
enum class MarkerRole : uint8_t { kInstant, kBegin, kEnd, kCounter };
inline constexpr std::array<std::string_view, 4> kMarkerRoleNames = {"instant", "begin", "end",
                                                                     "counter"};

// `name` is provider:name, and `place` is FILE:LINE or empty. Several kinds can have one name.
inline EventKind MarkerKind(std::string name, MarkerRole role, std::vector<Field> fields,
                            std::string format, std::string place, std::string module_path = {}) {
  return {.type = std::string(kMarkerType),
          .name = std::move(name),
          .fields = std::move(fields),
          .attributes = {{"role", std::string(kMarkerRoleNames[static_cast<size_t>(role)])},
                         {"format", std::move(format)},
                         {"place", std::move(place)},
                         {"module", std::move(module_path)}}};
}

inline std::string_view ModuleOf(const EventKind& marker) {
  const auto module = marker.attributes.find("module");
  return module != marker.attributes.end() ? std::string_view(module->second) : "";
}

inline MarkerRole RoleOf(const EventKind& marker) {
  const auto role = marker.attributes.find("role");
  for (size_t i = 0; role != marker.attributes.end() && i < kMarkerRoleNames.size(); ++i) {
    if (role->second == kMarkerRoleNames[i]) return static_cast<MarkerRole>(i);
  }
  return MarkerRole::kInstant;
}

inline constexpr std::string_view kProbeType = "probe";

// `name` is the PLACE as it was written, and `place` is FILE:LINE or empty. A probe has a kind for
// each set of types that its values have.
inline EventKind ProbeKind(std::string name, std::vector<Field> fields, std::string place,
                           std::string module_path) {
  return {.type = std::string(kProbeType),
          .name = std::move(name),
          .fields = std::move(fields),
          .attributes = {{"place", std::move(place)}, {"module", std::move(module_path)}}};
}

inline constexpr std::string_view kArgumentsType = "arguments";
inline constexpr std::string_view kResultType = "result";
inline constexpr std::string_view kStackPointerField = "$sp";
inline constexpr std::string_view kResultField = "$retval";

// The values of a traced call, which come just before its entry or its return in the same task.
// `offset` is that of the function's frame. The first field is the call's stack pointer, of which
// the low 32 bits count.
inline EventKind CallValuesKind(std::string_view type, std::string function,
                                std::vector<Field> fields, std::string module_path,
                                uint64_t offset) {
  return {.type = std::string(type),
          .name = std::move(function),
          .fields = std::move(fields),
          .attributes = {{"module", std::move(module_path)}, {"offset", std::to_string(offset)}}};
}

inline constexpr std::string_view kControlType = "control";

// A change by weft ctl, in no task. `name` is start, stop, enable or disable; the last two have a
// field, `calls` or `markers`, with the pattern.
inline EventKind ControlKind(std::string name, std::vector<Field> fields = {}) {
  return {.type = std::string(kControlType), .name = std::move(name), .fields = std::move(fields)};
}

inline constexpr std::string_view kPauseType = "pause";

// Weft held all threads of the task's process, from the event's time on. `name` is attach, change
// or detach.
inline EventKind PauseKind(std::string name) {
  return {.type = std::string(kPauseType),
          .name = std::move(name),
          .fields = {{.name = "duration_ns"}, {.name = "threads"}}};
}

}  // namespace weft
