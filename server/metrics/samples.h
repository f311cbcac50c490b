#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <prometheus/metric_family.h>

namespace berth::server {

using MetricLabels = std::vector<std::pair<std::string_view, std::string>>;

[[nodiscard]] MetricLabels operator+(MetricLabels labels, const MetricLabels& more);

// What one scrape returns. The names of labels must be literals.
class Samples {
 public:
  // Adding to a series again adds to its value.
  void gauge(std::string_view name, std::string_view help, const MetricLabels& labels,
             double value);
  void counter(std::string_view name, std::string_view help, const MetricLabels& labels,
               double value);
  void histogram(std::string_view name, std::string_view help, const MetricLabels& labels,
                 prometheus::ClientMetric::Histogram value);

  [[nodiscard]] std::string text() const;

 private:
  struct Family {
    std::string help;
    prometheus::MetricType type;
    std::map<MetricLabels, prometheus::ClientMetric> series;
  };

  prometheus::ClientMetric& series(std::string_view name, std::string_view help,
                                   prometheus::MetricType type, const MetricLabels& labels);

  std::map<std::string, Family, std::less<>> families_;
};

}  // namespace berth::server
