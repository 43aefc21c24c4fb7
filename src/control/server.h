// The recorder's end of weft ctl. It never waits for a client, and does a bounded amount of work in
// each round of the recorder's loop.
#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "control/reply.h"
#include "control/request.h"

namespace weft {

class ControlServer {
 public:
  // `roots` are the processes that the target is named by.
  static Result<std::unique_ptr<ControlServer>> Listen(std::vector<int> roots);

  // Those who still wait are told that the recording has ended.
  ~ControlServer();

  // Adds what is ready when Service has work. It may also have some a few milliseconds later.
  void Watch(std::vector<pollfd>& watched) const;

  // Answers at most one request.
  using Handler = std::function<Result<ControlReply>(const ControlRequest&)>;
  void Service(const Handler& handle);

 private:
  struct Client {
    enum class State : uint8_t { kAsking, kWaiting, kAnswered, kDone };

    void Read();
    void Answer(const Result<ControlReply>& reply);
    void Write();
    void Dismiss(const Status& why);
    bool HasLeft() const;

    UniqueFd socket;
    uint64_t since_ns = 0;  // when it connected, or last took a part of its reply
    State state = State::kAsking;
    std::string bytes;  // the request so far, and then the reply
    size_t sent = 0;
    ControlRequest request;
  };

  void Accept();
  bool MakeRoom();
  bool Admits(int socket) const;

  UniqueFd listener_;
  std::optional<uid_t> own_user_;
  std::list<Client> clients_;  // the oldest first
  uint64_t resting_until_ns_ = 0;
  size_t accepted_since_rest_ = 0;
};

}  // namespace weft
