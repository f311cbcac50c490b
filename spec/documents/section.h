#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "model/resources.h"
#include "model/time.h"
#include "spec/documents/document.h"

namespace berth::spec {

enum class KeyUse : std::uint8_t { used, without_effect, refused, unknown };

struct KeyReport {
  std::string path;
  std::uint32_t line = 0;
  KeyUse use = KeyUse::used;
  // Why it has no effect or is refused, or the nearest known key.
  std::string note;
};

// Reads a map of settings into typed fields:
//
//   Section tls = root.section("tls");
//   tls.read("enabled", config.enabled);
//   if (config.enabled) tls.require("certPath");
//   return root.finish();
//
// Keys match in any case. A missing or null key leaves its field alone, and a missing section reads
// as empty. Faults are remembered for `finish`, so readers need no checks of their own. All
// sections of a file share that state, and keep the document alive. Each `read` returns whether it
// set the field.
class Section {
 public:
  // The file must hold at most one document.
  [[nodiscard]] static Result<Section> open(const std::filesystem::path& path);
  [[nodiscard]] static Result<Section> parse(std::string text, std::string source);

  bool read(std::string_view key, std::string& field) const;
  bool read(std::string_view key, bool& field) const;
  // With a unit, such as 90s. Never negative.
  bool read(std::string_view key, Duration& field, Duration least = Duration(0)) const;
  bool read(std::string_view key, double& field, double least = 0,
            double most = std::numeric_limits<double>::max()) const;
  bool read(std::string_view key, std::vector<std::string>& field) const;
  // Resource names with quantities.
  bool read(std::string_view key, ResourceList& field) const;

  template <std::integral Integer>
  bool read(std::string_view key, Integer& field,
            std::type_identity_t<Integer> least = std::numeric_limits<Integer>::min(),
            std::type_identity_t<Integer> most = std::numeric_limits<Integer>::max()) const {
    const std::optional<Wide> number = read_integer(key, least, most);
    if (number) field = static_cast<Integer>(*number);
    return number.has_value();
  }

  // Bounds apply to each value.
  template <typename T, typename Less, typename... Bounds>
  bool read(std::string_view key, std::map<std::string, T, Less>& field, Bounds... bounds) const {
    const Section entries = section(key);
    if (!entries.exists()) return false;
    field.clear();
    for (const std::string& name : entries.keys()) {
      // A number that is left out must not read as zero.
      if (std::is_trivially_copyable_v<T>) entries.require(name);
      entries.read(name, field[name], bounds...);
    }
    return true;
  }

  template <typename T, typename... Bounds>
  bool read(std::string_view key, std::optional<T>& field, Bounds... bounds) const {
    T value{};
    if (!read(key, value, bounds...)) return false;
    field = std::move(value);
    return true;
  }

  [[nodiscard]] Section section(std::string_view key) const;
  // A list of maps.
  [[nodiscard]] std::vector<Section> list(std::string_view key) const;
  // A map or the maps of a list, as Armada takes either for some keys.
  [[nodiscard]] std::vector<Section> one_or_list(std::string_view key) const;
  // For a map whose keys are names that the user chose.
  [[nodiscard]] std::vector<std::string> keys() const;
  // For shapes that `read` does not know. All of the value counts as used.
  [[nodiscard]] Value take(std::string_view key) const;
  // An item of a list that came from `take`, read as a section after all.
  [[nodiscard]] Section item(Value list, Value item) const;

  // Whether the key is there and not null. Asking does not count as using it.
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] bool exists() const { return value_.is_map(); }
  [[nodiscard]] Value value() const { return value_; }

  // Records a fault if the key is missing or empty.
  void require(std::string_view key) const;
  // Records a fault at the key, or at this section if the key is missing.
  void refuse(std::string_view key, std::string_view problem) const;
  // Records a fault at a value that came from `take`.
  void refuse(Value value, std::string_view problem) const;
  // If the key is there, warns that it and all below it has no effect, and why.
  void ignore(std::string_view key, std::string_view why) const;

  // The rest concerns the whole file.

  // The faults and the keys that nobody asked for, each with file, line and field.
  [[nodiscard]] Status finish() const;
  // The faults alone, for files that belong to other programs.
  [[nodiscard]] Status finish_ignoring_unknown_keys() const;
  [[nodiscard]] std::vector<std::string> warnings() const;
  // Every key in file order, and every fault.
  [[nodiscard]] std::vector<KeyReport> report() const;

 private:
  struct State;
  [[nodiscard]] static Result<Section> of(DocumentPtr document);
  Section(std::shared_ptr<State> state, Value value, Value place, std::string missing_path = {});
  [[nodiscard]] Value find(std::string_view key) const;
  [[nodiscard]] Value take(std::string_view key, ValueKind kind) const;
  [[nodiscard]] std::optional<Wide> read_integer(std::string_view key, Wide least, Wide most) const;
  template <typename T>
  bool store(Value value, Result<T> parsed, T& field) const;

  std::shared_ptr<State> state_;
  Value value_;
  // Where faults go if the section is missing: its nearest ancestor, and the way from there.
  Value place_;
  std::string missing_path_;
};

}  // namespace berth::spec
