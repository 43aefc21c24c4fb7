// The event model that every Source writes and every Reader yields.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weft {

// Indexes into a Catalog. Zero is always the empty or unknown entry.
enum class StringId : uint32_t {};
enum class ModuleId : uint32_t {};
enum class FrameId : uint32_t {};
enum class StackId : uint32_t {};
enum class ProcessId : uint32_t {};
enum class TaskId : uint32_t {};
enum class KindId : uint32_t {};

template <typename Id>
constexpr uint32_t Index(Id id) {
  return static_cast<uint32_t>(id);
}

// The numbers are stored in recordings.
enum class FieldType : uint8_t {
  kUnsigned = 0,
  kSigned = 1,
  kFloat = 2,
  kString = 3,
  kPointer = 4,
  kBool = 5,
  kComposite = 6,  // a struct, an array or an enum, held as the bytes of composite.h
};

struct Field {
  std::string name;
  FieldType type = FieldType::kUnsigned;
  bool nullable = false;
};

// Pointers and booleans are held as uint64_t. An unavailable value is std::monostate.
using Value = std::variant<std::monostate, uint64_t, int64_t, double, std::string_view>;

// The schema of an event. Outputs work from this alone, and so need no code for each kind.
struct EventKind {
  std::string type;  // "sample"
  std::string name;  // "cpu-clock"
  std::vector<Field> fields;
  std::map<std::string, std::string> attributes;
};

inline constexpr uint32_t kUnknownCpu = UINT32_MAX;

struct Event {
  // Into a Sink: CLOCK_MONOTONIC. Out of a Reader: from the start of the recording.
  uint64_t time_ns = 0;
  KindId kind{};
  TaskId task{};
  StackId stack{};
  uint32_t cpu = kUnknownCpu;
  std::span<const Value> values;  // one for each field of the kind
};

inline constexpr std::string_view kSampleType = "sample";

// `unit` is what a period counts: "ns" or "events". `rate` is for people: "999 Hz".
inline EventKind SampleKind(std::string name, std::string unit, std::string rate) {
  return {.type = std::string(kSampleType),
          .name = std::move(name),
          .fields = {{.name = "period"}},
          .attributes = {{"unit", std::move(unit)}, {"rate", std::move(rate)}}};
}

inline constexpr std::string_view kEnterType = "enter";
inline constexpr std::string_view kExitType = "exit";

// A run that traces calls defines this kind. `cost_ns` is what tracing adds to each call, as
// measured when the run began; `clock` is "cycle counter" or "monotonic".
inline EventKind CallKind(double cost_ns, std::string clock) {
  return {.type = std::string(kEnterType),
          .name = "calls",
          .attributes = {{"cost_ns", std::to_string(cost_ns)}, {"clock", std::move(clock)}}};
}

template <typename Kinds>
std::vector<std::string> SampledEventNames(const Kinds& kinds) {
  std::vector<std::string> names;
  for (const EventKind& kind : kinds) {
    if (kind.type == kSampleType) names.push_back(kind.name);
  }
  return names;
}

// How much of its event a sample stands for.
inline uint64_t SampleWeight(const Event& sample) {
  const auto* period =
      sample.values.empty() ? nullptr : std::get_if<uint64_t>(sample.values.data());
  return period != nullptr ? *period : 1;
}

}  // namespace weft
