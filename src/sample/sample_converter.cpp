#include "sample/sample_converter.h"

#include <algorithm>

namespace weft {

std::vector<EventKind> SampleKinds(const SamplingPlan& plan) {
  std::vector<EventKind> kinds;
  kinds.reserve(plan.events.size());
  for (const EventSpec& event : plan.events) {
    EventKind& kind = kinds.emplace_back(
        SampleKind(event.name, event.IsClock() ? "ns" : "events", plan.RateOf(event)));
    for (const TraceField& field : event.format.fields) {
      std::string name = field.name;
      // Some tracepoints have a `period` of their own.
      while (std::ranges::find(kind.fields, name, &Field::name) != kind.fields.end()) name += '_';
      kind.fields.push_back({.name = std::move(name), .type = field.type, .nullable = true});
    }
  }
  return kinds;
}

SampleConverter::SampleConverter(const SamplingPlan& plan, Sink& sink, CodeContext& code,
                                 std::unique_ptr<Symbolizer> vmlinux)
    : plan_(plan),
      sink_(sink),
      stacks_(sink, code.modules(), code.namer(), plan.stack_size, std::move(vmlinux)) {
  for (EventKind& kind : SampleKinds(plan)) {
    kinds_.push_back(sink.definitions().AddKind(std::move(kind)));
  }
}

void SampleConverter::Convert(const PlacedSample& sample) {
  const StackId stack = stacks_.Convert(sample);
  values_.assign(1, sample.raw.period);
  decoder_.Decode(plan_.events[sample.event].format, sample.raw.payload, values_);
  sink_.Write({sample.time_ns, kinds_[sample.event], sample.task, stack, sample.cpu, values_});
}

}  // namespace weft
