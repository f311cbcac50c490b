#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

namespace berth::server {

// A line for each sender, and the lines take turns. So one sender's flood keeps its order, and
// keeps another's item waiting for a single turn.
template <typename Item>
class Turns {
 public:
  [[nodiscard]] bool empty() const { return order_.empty(); }

  void add(const std::string& sender, Item item) {
    const auto [line, is_new] = lines_.try_emplace(sender);
    if (is_new) order_.push_back(line);
    line->second.push_back(std::move(item));
  }

  [[nodiscard]] Item& next() { return order_.front()->second.front(); }

  // Ends the turn, and leaves the item first in its line.
  void pass() {
    order_.push_back(order_.front());
    order_.pop_front();
  }

  [[nodiscard]] Item take() {
    const auto line = order_.front();
    Item item = std::move(line->second.front());
    line->second.pop_front();
    order_.pop_front();
    line->second.empty() ? void(lines_.erase(line)) : order_.push_back(line);
    return item;
  }

  // Takes the first item of each line that `accepts` it, out of turn.
  template <typename Accepts>
  [[nodiscard]] std::vector<Item> take_out_of_turn(const Accepts& accepts) {
    std::vector<Item> taken;
    std::erase_if(order_, [&](const auto& line) {
      if (!accepts(line->second.front())) return false;
      taken.push_back(std::move(line->second.front()));
      line->second.pop_front();
      if (!line->second.empty()) return false;
      lines_.erase(line);
      return true;
    });
    return taken;
  }

  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [sender, line] : lines_) {
      for (const Item& item : line) visit(item);
    }
  }

 private:
  using Lines = std::map<std::string, std::deque<Item>>;

  Lines lines_;
  std::deque<typename Lines::iterator> order_;
};

}  // namespace berth::server
