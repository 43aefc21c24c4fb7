// The fixture of the tests of --probe and --args.
#pragma once

#include <sstream>

#include "e2e/attach_fixture.h"

namespace weft::testing {

using Lines = std::vector<std::string>;

template <typename Base>
class WithProbes : public Base {
 protected:
  // Compiles a workload here, and returns its path. `command` starts with gcc or clang.
  std::string Compile(const std::string& source, Argv command,
                      const std::string& name = "program") const {
    if (source.ends_with(".cpp")) command.front() = command.front() == "gcc" ? "g++" : "clang++";
    if (source.ends_with(".cpp")) command.emplace_back("-std=c++17");
    const Argv all = Argv{command.front(), SourcePath(source), "-pthread", "-o", name} +
                     Argv(command.begin() + 1, command.end());
    const Outcome outcome = Child(all, {.directory = this->scratch.path()}).Finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return this->scratch / name;
  }

  static std::string SourcePath(const std::string& source) {
    return WEFT_SOURCE_DIR "/tests/workloads/" + source;
  }

  // FILE:LINE of the line that ends in that word.
  std::string PlaceOf(const std::string& source, const std::string& word) const {
    const std::string found =
        Child({"grep", "-n", " " + word + "$", SourcePath(source)}, {}).Finish().out;
    return source + ":" + found.substr(0, found.find(':'));
  }

  // The fields of the recording's events of that type, in time order, as in: a=1 b="x"
  Lines Hits(std::string_view type = "probe", const Argv& arguments = {}) const {
    std::istringstream in(this->Weft(Argv{"script", "--json"} + arguments).out);
    Lines hits;
    for (std::string line; std::getline(in, line);) {
      const auto event = nlohmann::ordered_json::parse(line);
      if (event["type"] != type) continue;
      std::string& text = hits.emplace_back();
      for (const auto& [name, value] : event["fields"].items())
        text += (text.empty() ? "" : " ") + name + "=" + value.dump();
    }
    return hits;
  }

  // Expects success.
  Lines Probe(const Lines& probes, const Argv& rest) const {
    Argv arguments;
    for (const std::string& probe : probes) arguments.push_back("--probe=" + probe);
    this->Trace(arguments + rest);
    return Hits();
  }

  // Expects that nothing ran and that nothing was written.
  void ExpectRefused(const Argv& arguments, std::string_view cause, std::string_view remedy) const {
    const Outcome outcome = this->Run(this->Tracer(Argv{"-o", "refused.data"} + arguments));
    ExpectOneMessage(outcome, 125, cause, remedy);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(this->scratch.List(), Not(Contains("refused.data")));
  }
};

inline const std::string kShop = "probed_shop.cpp";
inline const std::string kHazards = "probed_hazards.c";

using ProbeTest = WithProbes<TraceTest>;

}  // namespace weft::testing
