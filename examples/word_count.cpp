// A small program to profile: it counts the words of a made-up text and ranks them. One of its
// steps is needlessly slow, and the report shows which.
#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace example {

struct Tally {
  std::string word;
  int count = 0;
};

[[gnu::noinline]] std::vector<std::string> MakeText(size_t length) {
  std::minstd_rand random(1);
  std::vector<std::string> text(length);
  for (std::string& word : text) {
    for (int letter = 0; letter < 3; ++letter) word += static_cast<char>('a' + (random() % 10));
  }
  return text;
}

[[gnu::noinline]] Tally& FindTally(std::vector<Tally>& tallies, const std::string& word) {
  for (Tally& tally : tallies) {
    if (tally.word == word) return tally;
  }
  return tallies.emplace_back(Tally{word});
}

[[gnu::noinline]] std::vector<Tally> CountWords(const std::vector<std::string>& text) {
  std::vector<Tally> tallies;
  for (const std::string& word : text) ++FindTally(tallies, word).count;
  return tallies;
}

}  // namespace example

int main() {
  const std::vector<example::Tally> tallies = example::CountWords(example::MakeText(500000));
  const auto top = std::ranges::max_element(tallies, {}, &example::Tally::count);
  std::printf("%zu different words; the most common is \"%s\"\n", tallies.size(),
              top->word.c_str());
}
